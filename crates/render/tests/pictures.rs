//! What each format holds, read back with a parser.

use pipeplan_core::{Builtin, CostSpec, Executor, Rank, Shape, Timeline};
use pipeplan_render::{Axis, Chart, Error, Figure, Format, Panel, Point, Series, View, terminal_timeline};
use resvg::usvg::roxmltree::Document;
use serde_json::Value;

const AWKWARD: &str = "</text></script><a href=\"x\">&amp; ]]> {{data}} 流水线";

fn timeline(name: &str, shape: Shape, spec: &CostSpec) -> Timeline {
    let schedule = Builtin::find(name).unwrap().generate(shape).unwrap();
    Executor::new().timeline(&schedule, &spec.resolve(&schedule).unwrap()).unwrap()
}

fn small(name: &str) -> Timeline {
    timeline(name, Shape::new(4, 8), &CostSpec::default())
}

fn draw(timeline: &Timeline, view: &View, format: Format) -> String {
    let figure = Figure::new([Panel::new(AWKWARD, timeline)]).view(view.clone());
    String::from_utf8(figure.render(format).unwrap()).unwrap()
}

fn everything() -> View {
    let mut view = View::default();
    (view.critical_path, view.memory, view.follow) = (true, true, Some(0));
    view
}

fn texts(svg: &str, tag: &str) -> Vec<String> {
    let document = Document::parse(svg).unwrap();
    let nodes = document.descendants().filter(|node| node.has_tag_name(tag));
    nodes.map(|node| node.text().unwrap_or_default().trim().to_owned()).collect()
}

/// The share of the lanes' area that bars cover, from the geometry in the file.
fn covered(svg: &str) -> f64 {
    let (mut lanes, mut bars) = (0.0, 0.0);
    for node in Document::parse(svg).unwrap().descendants() {
        let number = |name| node.attribute(name).unwrap().parse::<f64>().unwrap();
        let tooltip =
            node.first_element_child().and_then(|title| title.text()).filter(|_| node.has_tag_name("rect"));
        let strokes =
            node.attribute("d").filter(|d| d.starts_with('m') && !node.has_attribute("stroke-opacity"));
        match (tooltip, strokes) {
            (Some(words), _) if words.starts_with("rank") => lanes += number("width") * number("height"),
            (Some(_), _) => bars += number("width") * number("height"),
            (_, Some(path)) => {
                let widths = path.split('m').filter_map(|step| step.split_once('h')?.1.parse::<f64>().ok());
                bars += widths.sum::<f64>() * number("stroke-width");
            }
            _ => {}
        }
    }
    bars / lanes
}

#[test]
fn every_action_of_every_schedule_has_a_tooltip_and_a_bar_of_its_length() {
    for builtin in Builtin::all() {
        let timeline = small(builtin.name);
        let svg = draw(&timeline, &View::default(), Format::Svg);
        let tooltips = texts(&svg, "title");
        for span in (0..4).flat_map(|rank| timeline.spans(Rank(rank))).filter(|span| span.end > span.start) {
            let name = format!("{}: ", span.cell);
            assert!(tooltips.iter().any(|tooltip| tooltip.starts_with(&name)), "{}: {name}", builtin.name);
        }
        let bubble = 1.0 - covered(&svg);
        assert!((bubble - timeline.summary().bubble_ratio()).abs() < 0.001, "{}: {bubble}", builtin.name);
    }
}

#[test]
fn a_large_picture_is_small_and_keeps_the_area_of_its_bubbles() {
    // One slow stage leaves a bubble under a pixel wide after every action of the others.
    let mut uneven = CostSpec::default();
    uneven.forward = (0..64).map(|stage| if stage == 40 { 1.25 } else { 1.0 }).collect();
    for spec in [CostSpec::default(), uneven] {
        let timeline = timeline("1f1b", Shape::new(64, 1024), &spec);
        let (bubble, real) = (
            1.0 - covered(&draw(&timeline, &View::default(), Format::Svg)),
            timeline.summary().bubble_ratio(),
        );
        assert!((real - 0.006..real + 0.03).contains(&bubble), "{bubble} drawn for {real}");
        assert!(draw(&timeline, &everything(), Format::Svg).len() < 2_000_000);
    }
}

#[test]
fn numbers_go_when_they_do_not_fit_and_come_back_in_a_window() {
    let timeline = timeline("1f1b", Shape::new(4, 256), &CostSpec::default());
    let mut view = View::default();
    assert!(!texts(&draw(&timeline, &view, Format::Svg), "text").contains(&"131".into()));
    view.window = "380..420".parse().ok();
    assert!(texts(&draw(&timeline, &view, Format::Svg), "text").contains(&"131".into()));
}

#[test]
fn titles_stay_text() {
    let (timeline, mut view) = (small("1f1b"), View::default());
    view.title = Some(format!("{AWKWARD}\u{0}\n"));
    let shown = texts(&draw(&timeline, &view, Format::Svg), "text");
    assert_eq!(shown.iter().filter(|text| *text == AWKWARD).count(), 2);

    let page = draw(&timeline, &view, Format::Html);
    assert_eq!((page.matches("</script>").count(), page.matches("<a ").count()), (2, 0));

    let chart = Chart::new(AWKWARD, Axis::linear(AWKWARD), Axis::log(AWKWARD).limit(2.0, "<a>"))
        .series(Series::line("<b>", [Point::new(1.0, 1.0).label("<c>\u{1}"), Point::new(2.0, 3.0)]));
    let shown = texts(&String::from_utf8(chart.render(Format::Svg).unwrap()).unwrap(), "text");
    assert!([AWKWARD, "<a>", "<b>", "<c>"].iter().all(|text| shown.contains(&(*text).into())), "{shown:?}");
}

#[test]
fn a_trace_has_spans_flows_and_counters() {
    let trace: Value =
        serde_json::from_str(&draw(&small("1f1b"), &View::default(), Format::Perfetto)).unwrap();
    let phase = |phase: &'static str| {
        trace["traceEvents"].as_array().unwrap().iter().filter(move |e| e["ph"] == phase)
    };
    assert_eq!(["X", "s", "f"].map(|name| phase(name).count()), [64, 48, 48]);
    let first = phase("X").find(|span| span["name"] == "0B0").unwrap();
    assert_eq!((first["ts"].as_f64(), first["dur"].as_f64()), (Some(10_000.0), Some(2000.0)));
    assert_eq!(first["args"]["waited_for"], "1B0 on rank 1");
    let levels = phase("C").filter(|level| level["pid"] == first["pid"]);
    assert_eq!(levels.filter_map(|level| level["args"]["held"].as_f64()).fold(0.0, f64::max), 4.0);
    let time = |event: &Value, field: &str| event[field].as_f64().unwrap();
    for end in phase("s").chain(phase("f")) {
        let around = |span: &Value| (0.0..time(span, "dur")).contains(&(time(end, "ts") - time(span, "ts")));
        assert!(phase("X").any(|span| span["pid"] == end["pid"] && around(span)), "{end} binds to no span");
    }
}

#[test]
fn a_png_is_twice_as_wide_and_its_text_is_drawn() {
    let (timeline, mut view) = (timeline("gpipe", Shape::new(1, 1), &CostSpec::default()), View::default());
    view.width = Some(480);
    let png =
        |title| Figure::new([Panel::new(title, &timeline).note("")]).view(view.clone()).render(Format::Png);
    let (first, second) = (png("one").unwrap(), png("two").unwrap());
    assert_eq!((&first[1..4], &first[16..20]), (&b"PNG"[..], &960_u32.to_be_bytes()[..]));
    assert_ne!(first, second);
}

#[test]
fn a_pdf_is_one_page_with_its_font_and_its_text() {
    let (timeline, mut view) = (timeline("gpipe", Shape::new(1, 1), &CostSpec::default()), View::default());
    view.width = Some(480);
    let pdf = Figure::new([Panel::new("Ω", &timeline)]).view(view).render(Format::Pdf).unwrap();
    let pdf = String::from_utf8_lossy(&pdf);
    for part in ["%PDF-1.4", "/Count 1", "/MediaBox [0 0 360 ", "/FontFile2", "<03A9>"] {
        assert!(pdf.contains(part), "{part}");
    }
}

#[test]
fn extreme_times_give_finite_pictures() {
    for forward in [1e-9, 1e-3, 1e8] {
        let mut spec = CostSpec::default();
        spec.forward = vec![forward];
        let timeline = timeline("1f1b", Shape::new(2, 3), &spec);
        for window in ["0..", "0..1e-12", "0..1e300"] {
            let mut view = everything();
            view.window = window.parse().ok();
            let svg = draw(&timeline, &view, Format::Svg);
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{forward} ms, {window}");
        }
        assert_eq!(terminal_timeline(&timeline, 80, false).lines().count(), 4);
    }
}

#[test]
fn a_chart_leaves_out_what_it_cannot_show() {
    let chart = |points: &[(f64, f64)]| {
        Chart::new("", Axis::log("x"), Axis::linear("y"))
            .series(Series::line("a", points.to_vec()))
            .render(Format::Svg)
    };
    assert_eq!(chart(&[(0.0, 1.0), (1.0, f64::NAN)]), Err(Error::Empty));
    assert_eq!(chart(&[(0.0, 1.0), (1.0, 2.0)]).unwrap(), chart(&[(1.0, 2.0)]).unwrap());
}

#[test]
fn the_terminal_shows_actions_and_idle_time() {
    let text = terminal_timeline(&timeline("1f1b", Shape::new(2, 2), &CostSpec::default()), 30, false);
    assert_eq!(
        text.lines().take(2).collect::<Vec<_>>(),
        ["rank 0 F0F1····B0--··B1--", "rank 1 ··F0B0--F1B1--····"]
    );
}
