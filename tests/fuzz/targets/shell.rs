//! Any text evaluates or is refused, and the places of its words lie within it.
#![no_main]

use pipeplan_shell::{File, NoFiles, Script, evaluate};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut script = Script::new("train.sh", File { id: 0, text: text.to_owned() });
    script.launchers = &pipeplan_frameworks::LAUNCHERS;
    for launch in evaluate(&script, &mut NoFiles).map(|evaluation| evaluation.launches).unwrap_or_default() {
        for span in launch.arguments.iter().filter_map(|word| word.span()) {
            assert!(span.start <= span.end && span.end <= text.len());
        }
    }
});
