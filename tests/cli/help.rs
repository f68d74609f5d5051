//! The two forms of a verb's help.

use crate::support::run;

#[test]
fn the_short_help_fits_one_screen_and_the_long_one_has_the_rest() {
    for (verb, own, other) in [
        ("check", "--fix", "--forward"),
        ("simulate", "--schedule", "--max-activations"),
        ("compare", "--jitter", "--effort"),
        ("optimize", "--time-limit", "--global-batch"),
        ("plan", "--apply", "--comm"),
        ("calibrate", "--gpu", "--comm"),
    ] {
        let [short, long] = ["-h", "--help"].map(|flag| run(&format!("{verb} {flag}")).stdout);
        assert!(short.lines().count() <= 24 && short.contains(own) && !short.contains(other), "{short}");
        assert!(long.contains(own) && long.contains(other), "{long}");
    }
}
