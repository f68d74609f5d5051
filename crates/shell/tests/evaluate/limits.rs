//! Scripts past a limit are refused, by name.

use crate::run;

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
fn depth_is_refused() {
    for text in [
        "source train.sh".to_owned(),
        "bash train.sh".into(),
        "f() { f; }; f".into(),
        "C='eval $C'; eval $C".into(),
        "a=a; echo $((a))".into(),
        format!("echo $(({}1{}))", "(".repeat(5000), ")".repeat(5000)),
        format!("{}:{}", "{ ".repeat(5000), "; }".repeat(5000)),
        format!("echo {}x{}", "${A:-".repeat(5000), "}".repeat(5000)),
        format!("echo {}x{}", "$(echo ".repeat(5000), ")".repeat(5000)),
    ] {
        let message = refusal(&text);
        assert!(message.contains("deep") || message.contains("nested"), "{text:.40}: {message}");
    }
}
