//! What only the cluster knows stays unknown, and spoils no more than it reaches.

use pipeplan_shell::{NoFiles, evaluate};

use crate::{arguments, launch, run, script};

#[test]
fn an_unknown_keeps_its_place() {
    let launch =
        launch("python t.py --data $DATA --save $(date)/x --load <path to it> --pp $((N * 2)) --tp 2");
    assert_eq!(arguments(&launch), ["--data", "?", "--save", "?", "--load", "?", "--pp", "?", "--tp", "2"]);
    assert_eq!(launch.arguments[7].unknown().unwrap().remedy().unwrap(), "--env N=VALUE");
}

#[test]
fn an_undecided_branch_spoils_only_what_differs() {
    let launch = launch("TP=1; PP=2\nif nvidia-smi; then TP=8; PP=2; fi\npython t.py $TP $PP");
    assert_eq!(arguments(&launch), ["?", "2"]);
}

#[test]
fn a_guard_does_not_end_the_reading() {
    let launch = launch("[ -d /data ] || exit 1\nif [ ! -f x ]; then echo no; exit; fi\npython t.py 1");
    assert_eq!(arguments(&launch), ["1"]);
}

#[test]
fn given_values_stand_in() {
    let mut script = script("N=$(nvidia-smi -L | wc -l)\npython t.py $N $1 ${TP:-1}");
    script.arguments = vec!["a".into()];
    script.environment = vec![("N".into(), "8".into()), ("TP".into(), "4".into())];
    assert_eq!(arguments(&evaluate(&script, &mut NoFiles).unwrap().launches[1]), ["8", "a", "4"]);
}

#[test]
fn a_value_remembers_where_it_was_assigned() {
    let text = "# é\r\nPP=4\r\npython t.py \\\r\n\t--pp $PP\r\n";
    let launch = launch(text);
    let shown = |span: Option<pipeplan_shell::Span>| span.map(|span| &text[span.start..span.end]);
    assert_eq!(
        (shown(launch.arguments[1].span()), shown(launch.arguments[1].assigned())),
        (Some("$PP"), Some("4"))
    );
}

#[test]
fn nothing_is_executed_or_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().display();
    let evaluation =
        run(&format!("touch {path}/a; echo 1 > {path}/b; python t.py $(mkdir {path}/c)"), &[]).unwrap();
    assert_eq!(evaluation.written[&format!("{path}/b")].as_str(), "1\n");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
