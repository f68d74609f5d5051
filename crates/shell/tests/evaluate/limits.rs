//! Scripts past a limit are refused, by name.

use crate::{arguments, launch, run};

fn refusal(text: &str) -> String {
    run(text, &[("train.sh", text)]).err().unwrap_or_else(|| panic!("accepted: {:.80}", text)).message
}

#[test]
fn growth_is_refused() {
    for text in [
        format!("A=x\n{}", "A=$A$A\n".repeat(60)),
        format!("A=(x)\n{}", "A=(\"${A[@]}\" \"${A[@]}\")\n".repeat(60)),
        "echo x > f; while true; do cat f f > g; cat g > f; done".into(),
        "echo {1..9999}{1..9999}{1..9999}".into(),
        "echo $(seq 1 99999999999)".into(),
    ] {
        let message = refusal(&text);
        assert!(message.contains("1 MiB") || message.contains("100000 steps"), "{message}");
    }
}

#[test]
fn endless_loops_are_refused() {
    for text in ["while true; do :; done", "for ((;;)); do :; done", "i=0; until ((i < 0)); do ((i++)); done"]
    {
        assert!(refusal(text).contains("100000 steps"), "{text}");
    }
}

#[test]
fn many_appends_are_no_endless_loop() {
    for (append, rounds) in
        [("A=\"$A --flag $i\"", 400), ("A=\"--flag $i $A\"", 400), ("A+=\" --flag $i\"", 2000)]
    {
        let launch = launch(&format!("A=; for i in {{1..{rounds}}}; do {append}; done; python t.py $A"));
        assert_eq!(arguments(&launch).into_iter().filter(|word| *word == "--flag").count(), rounds);
    }
    let lines = "A=\"${A} 0.0025 ${DATA}/part_text_document\"\n".repeat(400);
    assert_eq!(launch(&format!("DATA=/data; A=\n{lines}python t.py $A")).arguments.len(), 800);
}

/// The stack of a thread that Rust starts.
const STACK_BYTES: usize = 2 << 20;

#[test]
fn depth_is_refused_on_an_ordinary_stack() {
    let nest = |open: &str, close: &str, depth| format!("{}:{}", open.repeat(depth), close.repeat(depth));
    let mut texts = Vec::from(
        [
            "source train.sh",
            "bash train.sh",
            "sbatch train.sh",
            "f() { f; }; f",
            "f() { X=$(f); }; f",
            "f() { nproc | rev && for i in 1; do while rev; do f > out; done; done; }; f",
            "C='eval $C'; eval $C",
            "a=a; echo $((a))",
            "a='A[a]'; echo $((a))",
            "a='A[${!a}]'; echo ${!a}",
        ]
        .map(str::to_owned),
    );
    for (open, close) in [
        ("{ ", "; }"),
        ("( ", " )"),
        ("((", " ) )"),
        ("if :; then ", "; fi"),
        ("case a in a) ", ";; esac"),
        ("f() { ", "; }"),
        ("coproc ", ""),
        ("echo ${A:-", "}"),
        ("echo $(", ")"),
        ("cat <(", ")"),
        ("echo \"$(", ")\""),
        ("echo $((", "))"),
        ("eval ", ""),
        ("command ", ""),
        ("xargs ", ""),
        ("env ", " python t.py 1"),
    ] {
        texts.push(nest(open, close, 5000));
    }
    texts.push(format!("[[ {} ]]", nest("! ( ", " )", 5000)));
    texts.push(format!("[ {} ]", nest("! ", "", 5000)));
    texts.push(format!("echo {}", nest("{a,", "}", 5000)));
    // The parser's levels come on top of the evaluator's.
    texts.push(format!("f() {{ : <<EOF\n{}\nEOF\nf; }}; f", nest("$( ", " )", 5000)));
    let check = move || {
        for text in texts {
            let message = refusal(&text);
            assert!(message.contains("levels deep") || message.contains("steps"), "{text:.40}: {message}");
        }
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(check).unwrap().join().unwrap();
}
