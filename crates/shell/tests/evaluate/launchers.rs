//! How a command is followed through its wrappers.

use std::sync::Arc;

use pipeplan_shell::{Launch, Launchers, Started, Text, Wrapper, evaluate};

use crate::{Memory, arguments, script};

/// `spawn OPTION COMMAND...`, and a scheduler that tells each command how many wrappers it has.
#[derive(Debug)]
struct Spawn;

impl Launchers for Spawn {
    fn started(&self, name: &str, _: &[Text]) -> Option<Started> {
        (name == "spawn").then_some(Started::Command(1))
    }

    fn is_batch_script(&self, script: &Text) -> bool {
        script.as_str().contains("#SBATCH")
    }

    fn variables(&self, wrappers: &[Arc<Wrapper>]) -> Vec<(&'static str, Option<Text>)> {
        vec![("DEPTH", Some(Text::computed(wrappers.len().to_string(), None)))]
    }
}

fn launches(text: &str) -> Vec<Launch> {
    let mut script = script(text);
    script.launchers = &Spawn;
    evaluate(&script, &mut Memory(&[("job.sh", "spawn -2 python t.py --x $1")])).unwrap().launches
}

#[test]
fn a_launch_lists_the_commands_around_it() {
    for (text, wrappers) in [
        ("python t.py --x 1", ""),
        ("spawn -2 python t.py --x 1", "spawn"),
        ("python3 -u -m spawn -2 t.py --x 1", "spawn"),
        ("nohup env A=1 numactl -l spawn -2 python t.py --x 1", "spawn"),
        ("singularity exec --nv image.sif spawn -2 python t.py --x 1", "spawn"),
        ("docker run image spawn -2 python t.py --x 1", "docker spawn"),
        ("retry 3 spawn -2 python t.py --x 1", "retry spawn"),
        ("ssh node 'spawn -2 python t.py --x 1'", "ssh spawn"),
        ("#SBATCH -N 2\nspawn -2 bash -c 'spawn -4 python t.py --x 1'", "sbatch spawn spawn"),
        ("bash job.sh 1", "spawn"),
        ("sbatch -N 2 job.sh 1", "sbatch spawn"),
        ("sbatch --wrap 'bash job.sh 1'", "sbatch spawn"),
        ("sbatch <<EOF\npython t.py --x 1\nEOF", "sbatch"),
        ("#SBATCH -N 2\nspawn -2 sbatch job.sh 1", "sbatch spawn"),
    ] {
        let [launch] = &launches(text)[..] else { panic!("{text}") };
        let names: Vec<_> = launch.wrappers.iter().map(|wrapper| wrapper.name.as_str()).collect();
        assert_eq!(names.join(" "), wrappers, "{text}");
        assert_eq!((launch.program.as_str(), arguments(launch)), ("t.py", vec!["--x", "1"]), "{text}");
    }
}

#[test]
fn a_wrappers_variables_reach_only_what_it_starts() {
    let text = "#SBATCH -N 2\nspawn -2 bash -c 'python t.py $DEPTH'\nspawn -2 python t.py $DEPTH";
    assert_eq!(launches(text).iter().flat_map(arguments).collect::<Vec<_>>(), ["2", "1"]);
}
