use pipeplan_diagnostics::Source;

use super::{Evaluator, Library};

/// The value that the code passes to `probe`, as text; `?` if it is unknown.
fn probed(code: &str) -> String {
    let files = crate::Files::in_memory();
    let mut evaluator = Evaluator::new(&files, None, Library::default());
    evaluator.run(&Source::new("test.py", code), "__main__").unwrap();
    let probe = evaluator.objects.iter().rfind(|object| object.is("Probe")).unwrap();
    evaluator.value_of(&probe.items[0]).to_string()
}

#[test]
fn follows_what_python_would_compute() {
    for (code, wanted) in [
        ("x = Probe(2 ** 3 * 1_024 // 0x10)", "512"),
        ("x = Probe([-7 // 2, -7 % 2, 7 // -2, int(7 / 2)])", "-4,1,-4,3"),
        ("a, b = 2, 4\na += 1\nx = Probe(a * b)", "12"),
        ("x = Probe([1] + [6] * 2)", "1,6,6"),
        ("n = 3\nx = Probe(f'layers.{n}' '!')", "layers.3!"),
        ("def f(a, b=2, *, c: int = 3):\n    return a + b + c\nx = Probe(f(1, c=10))", "13"),
        ("def f(**kw):\n    return C(**kw)\nx = Probe(f(tp=4).tp)", "4"),
        ("c = C()\ndef f(c):\n    c.a.b = 5\nf(c)\nx = Probe(c.a.b)", "5"),
        ("import copy\nc = C(a=D(b=1))\nd = copy.deepcopy(c)\nd.a.b = 2\nx = Probe([c.a.b, d.a.b])", "1,2"),
        ("from dataclasses import replace\nx = Probe(replace(C(a=1, b=2), a=3).a)", "3"),
        ("n = None\nif n is None:\n    n = 4\nelse:\n    n = 5\nx = Probe(n if n > 3 else 0)", "4"),
        ("if __name__ == '__main__':\n\tx = Probe(None or 7)  # tabs\r\n", "7"),
        ("x = Probe('a\\x2eb')", "a.b"),
        ("n = 1\nif (n := 2) > 1:\n    x = Probe(n)", "2"),
        ("a = b = 3\nc: int = 4\nx = Probe([*(a, b), c, {'k': 5, **{'k': 6}}['k']])", "3,3,4,6"),
        ("def f(a, /, *rest, b=1):\n    return [a, rest[0], b]\nx = Probe(f(7, 8))", "7,8,1"),
        ("a = []\na.append(2)\nx = Probe(a)", "2"),
    ] {
        assert_eq!(probed(code), wanted, "{code}");
    }
}

#[test]
fn what_depends_on_the_run_is_unknown() {
    for code in [
        "n = 1\nif flag():\n    n = 2\nx = Probe(n)",
        "n = 1\nfor i in range(3):\n    n += 1\nx = Probe(n)",
        "n = 1\ntry:\n    pass\nexcept E:\n    n = 2\nx = Probe(n)",
        "n = 1\nmatch mode:\n    case 1:\n        n = 2\nx = Probe(n)",
        "a = []\nfor i in b:\n    a.append(1)\nx = Probe(a)",
        "c = C(a=1)\ntweak(c)\nx = Probe(c.a)",
        "def f():\n    if flag():\n        return 1\n    return 2\nx = Probe(f())",
        "c = C(a=1)\ndef f():\n    if flag():\n        return\n    c.a = 2\nf()\nx = Probe(c.a)",
        "n = 1\ndef f():\n    global n\n    n = 2\nf()\nx = Probe(n)",
        "def f():\n    return f()\nx = Probe(f())",
        "n = 1\nwith f() as n:\n    x = Probe(n)",
        "def f(n=1):\n    return n\nx = Probe(f(**dict(other)))",
        "x = Probe(f'{1:03}')",
        "x = Probe(2 ** 64)",
        "x = Probe(1 // 0)",
        "import os\nx = Probe(int(os.getenv('PP', 2)))",
    ] {
        assert_eq!(probed(code), "?", "{code}");
    }
}

#[test]
fn refuses_past_its_limits() {
    let doubling: String = (1..40).map(|n| format!("def f{n}():\n    f{0}()\n    f{0}()\n", n - 1)).collect();
    for (code, cause) in [
        (format!("x = {}1{}", "[".repeat(5000), "]".repeat(5000)), "deeper than the limit"),
        (format!("x = {}1", "-".repeat(100_000)), "deeper than the limit"),
        (format!("x = {}1", "not ".repeat(100_000)), "deeper than the limit"),
        (format!("x = {}1", "lambda: ".repeat(50_000)), "deeper than the limit"),
        (format!("x = {}1", "lambda a=".repeat(50_000)), "deeper than the limit"),
        (format!("x = {}1", "1 if a else ".repeat(40_000)), "deeper than the limit"),
        (format!("x = {}", "f(".repeat(100_000)), "deeper than the limit"),
        (format!("x = {}", "f'{".repeat(100_000)), "f-string"),
        (format!("x = 1{}", "+1".repeat(200_000)), "deeper than the limit"),
        (format!("x = a{}", ".b()[0]".repeat(50_000)), "deeper than the limit"),
        (format!("x = {}1{}", "(".repeat(90), ("+1".repeat(200) + ")").repeat(90)), "deeper than the limit"),
        (format!("x = f'''{{a'''\ny = 1{}", "+1".repeat(200_000)), "f-string"),
        ((0..500).map(|depth| " ".repeat(depth) + "if a:\n").collect(), "deeper than the limit"),
        (format!("{doubling}f39()"), "steps"),
        (format!("a = [1]\n{}", "a = a + a\n".repeat(60)), "steps"),
        ("import copy\na = C()\na.a = a\nb = copy.deepcopy(a)".into(), "deeper than the limit"),
        ("#".repeat(600 << 10), "512 KiB"),
        ("x = (1,\ndef".into(), "not Python"),
    ] {
        let refusal = Evaluator::new(&crate::Files::in_memory(), None, Library::default())
            .run(&Source::new("test.py", code), "")
            .err()
            .unwrap();
        assert!(refusal.message.contains(cause), "{}", refusal.message);
    }
}
