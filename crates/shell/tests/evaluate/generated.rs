//! Generated scripts give a stand-in launcher bash's words, or words that are marked as unknown.

use fastrand::Rng;

use crate::bash::{Agreement, Bash};

/// In a rule, `«kind»` stands for one of that kind's rules. The first few of each kind hold nothing that recurs.
#[rustfmt::skip]
const GRAMMAR: [(&str, usize, &[&str]); 12] = [
    ("name", 4, &["a", "b", "c", "d"]),
    ("array", 2, &["A", "B"]),
    ("digit", 5, &["0", "1", "2", "3", "8"]),
    ("plain", 12, &["4", "16", "-3", "x", "x.y", "7b", "--tp", "1,2", "x_y_z", "08", "X", "x:y:"]),
    ("pattern", 9, &["*", "?", "x*", "*.", "[0-9]", "[!x]*", "_*", "\"$«name»\"", "«plain»"]),
    ("number", 5, &[
        "«digit»", "«name»", "${#«name»}", "${#«array»[@]}", "$#", "«number» + «number»", "«number» * «number»",
        "(«number» - «number»)", "«number» / «number»", "«number» % 3", "«number» < «number»", "«name»++", "!«number»",
        "(«name» = «number»)", "(«name» += «number»)", "«number» ? «number» : «number»", "«number» && «number»",
        "«array»[«digit»]", "$(rev <<< «digit»)",
    ]),
    ("expansion", 8, &[
        "$«name»", "${«name»}", "${«array»[«digit»]}", "${«array»[@]}", "${«array»[*]}", "$@", "$1", "$?", "$*", "$#",
        "${«name»:-«word»}", "${«name»-«word»}", "${«name»:+«word»}", "${«name»:=«word»}", "${2:-«word»}",
        "${«name»#«pattern»}", "${«name»##«pattern»}", "${«name»%«pattern»}", "${«name»%%«pattern»}",
        "${«name»/«pattern»/«plain»}", "${«name»//«pattern»/«plain»}", "${«name»^^}", "${«name»:«digit»:«digit»}",
        "${«name»: -«digit»}", "${«array»[@]:«digit»:«digit»}", "${«array»[@]%«pattern»}", "${!«array»[@]}",
        "${#«array»[@]}", "${@:2}", "${M[«plain»]}", "${M[@]}", "$((«number»))", "$(«print»)", "$(«print» | «filter»)",
        "$(«command»; «print»)", "$(rev <<< «word»)",
    ]),
    ("word", 5, &[
        "«plain»", "«digit»", "'x  y'", "\"\"", "\" «plain» \"", "«expansion»", "«expansion»", "\"«expansion»\"",
        "\"«expansion»\"", "«word»«word»", "\"«expansion» «expansion»\"",
    ]),
    ("print", 1, &["echo «plain»", "echo «word» «word»", "echo -n «word»", "printf '%s\\n' «word» «word»", "printf '%s-%3s' «word»", "seq «digit»", "cat hosts", "f «word»"]),
    ("filter", 8, &["wc -l", "wc -w", "head -n 1", "tail -n 1", "cut -d, -f2", "tr _ ' '", "sed 's/x/y/g'", "awk '{print $NF}'"]),
    ("test", 4, &[
        "true", "false", "grep -q a hosts", "grep -q z hosts", "[ «word» = «word» ]", "[ -n «word» ]", "[ -z «word» ]",
        "[ «word» -lt «digit» ]", "[[ «word» == «pattern» ]]", "[[ -v «name» ]]", "[[ «word» =~ ^([0-9]+) || -z «word» ]]",
        "((«number»))", "! { «test»; }", "«test» && «test»", "«test» || «test»",
    ]),
    ("command", 6, &[
        "«name»=«plain»", "«name»=«digit»", "unset «name»", "shift", "source cfg.sh", "export «name»", "«name»=«word»",
        "«name»=«word»", "«name»+=«word»", "«array»=(«word» {1,2})", "«array»+=(«word»)", "«array»[«digit»]=«word»",
        "unset '«array»[«digit»]'", "M[«plain»]=«word»", "((«number»))", "set -- «word» «word»", "IFS=,", "IFS=' :'",
        "unset IFS", "read «name» «name» <<< «word»", "read -ra «array» <<< «word»", "mapfile -t «array» < <(«print»)",
        "printf -v «name» %s «word»", "declare «name»=«word» «name»=«word»", "declare -i «name»", "declare -u «name»",
        "r=«word»", "if «test»; then «command»; else «command»; fi", "«test» && «command»",
        "«test» || «command»", "case «word» in «pattern») «command»;; «pattern») «command»;& *) «command»;; esac",
        "for «name» in «word» «word»; do «command»; «test» && break; «command»; done",
        "while read «name»; do «test» && continue; «command»; done < <(«print»)", "( «command» )",
        "{ «command»; «command»; }", "«print» | { read «name»; «command»; }", "f «word» «word»", "d=«word» f",
        "eval «name»=«plain»", "eval \"$(rev <<< 8=«name»)\"", "«print» > out; «name»=$(< out)",
    ]),
];

fn fill(rule: &str, depth: usize, rng: &mut Rng) -> String {
    let Some((before, rest)) = rule.split_once('«') else { return rule.to_owned() };
    let (kind, after) = rest.split_once('»').unwrap();
    let (_, simple, rules) = GRAMMAR.iter().find(|(name, ..)| *name == kind).unwrap();
    let chosen = rules[rng.usize(..if depth == 0 { *simple } else { rules.len() })];
    format!("{before}{}{}", fill(chosen, depth.saturating_sub(1), rng), fill(after, depth, rng))
}

fn script(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let start = "a=«digit» b=«plain» c=«digit»; unset d; A=(«plain» «digit»); B=(); set -- «plain»\ndeclare -A M; declare -n r=«name»";
    // The function may not call itself.
    let body = fill("local a=«word»; «test» && return «digit»; «command»; echo «word»", 2, rng);
    let lock = if rng.u8(..8) == 0 { "readonly b\n" } else { "" };
    let commands = fill(&format!("«command»\n{lock}«command»\n«command»\n«command»\n"), 3, rng);
    let launches =
        fill("t.py 1 «word» «word»\nt.py 2 \"$a\" \"$b\" \"$c\" \"$d\" \"${A[@]}\" \"${B[@]}\"", 3, rng);
    format!(
        "{}\nf() {{ ((depth)) && return; local depth=1; {body}; }}; depth=0\n{commands}{launches}\n",
        fill(start, 0, rng)
    )
}

/// `PIPEPLAN_SCRIPTS=20000` searches for longer.
fn count() -> u64 {
    std::env::var("PIPEPLAN_SCRIPTS").map_or(300, |count| count.parse().unwrap())
}

#[test]
fn generated_scripts_are_exact_or_unknown() {
    let Some(bash) = Bash::new() else { return };
    let count = count();
    let (mut exact, mut wrong) = (0, vec![]);
    for seed in 0..count {
        match bash.compare(&script(seed)) {
            (Agreement::Exact, _) => exact += 1,
            (Agreement::Unknown, _) => {}
            (Agreement::Wrong, shown) => wrong.push(format!("seed {seed}:\n{shown}")),
        }
    }
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n\n"));
    // A reader that knew nothing would never be wrong.
    assert!(exact > count / 2, "only {exact} of {count} scripts are known exactly");
    eprintln!("{exact} of {count} scripts are known exactly");
}

#[test]
fn damaged_scripts_cause_no_panic() {
    let scripts = [include_str!("exact.txt"), include_str!("unknown.txt")].concat().replace('¶', "\r");
    let scripts: Vec<Vec<char>> =
        scripts.lines().map(|line| line.replace('\r', "\n").chars().collect()).collect();
    let signs: Vec<char> = "é‹›\\'\"`$(){}[]<>|&;#!%/:=*-0 \n".chars().collect();
    let rng = &mut Rng::with_seed(0);
    for _ in 0..10 * count() {
        let mut text = scripts[rng.usize(..scripts.len())].clone();
        for _ in 0..rng.u8(1..4) {
            let (at, donor) = (rng.usize(..=text.len()), &scripts[rng.usize(..scripts.len())]);
            let inserted = match rng.u8(..3) {
                0 => donor.iter().skip(rng.usize(..=donor.len())).take(rng.usize(..12)).copied().collect(),
                _ => Vec::from_iter(rng.choice(signs.iter().copied())),
            };
            text.splice(at..text.len().min(at + rng.usize(..3)), inserted);
        }
        let text = String::from_iter(text);
        // An endless loop takes long to refuse, and has a test of its own.
        if !["while", "until", "for ("].iter().any(|keyword| text.contains(keyword)) {
            assert!(std::panic::catch_unwind(|| crate::run(&text, &[]).is_ok()).is_ok(), "{text}");
        }
    }
}
