//! The text and the files of each result document.

use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_evaluate::{Run, Undecided, Verdict};
use pipeplan_frameworks::{measured_scenario, schedule_csv};
use pipeplan_job::Finding;
use pipeplan_render::Chart;

use crate::{
    Answer, Calibration, Check, Comparison, Export, Fixed, Optimization, Patch, Plan, Report, Simulation,
    Sources, View, answers, charts, pictures, text,
};

impl Report for Check {
    fn open_questions(&self) -> &[Undecided] {
        &self.undecided
    }

    fn sources(&self) -> Option<&Sources> {
        Some(&self.sources)
    }

    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn findings(&self) -> Vec<&Finding> {
        self.findings.iter().collect()
    }

    fn full_text(&self) -> String {
        text::summary::check(self)
    }

    fn full_answer(&self) -> Answer {
        answers::check(self)
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match (export, &self.run) {
            (Export::Picture(format), _) => pictures::timelines(|| self.answer(), &[self], format, view),
            (Export::Dot, Some(run)) => pictures::dot(run),
            (Export::Csv, Some(run)) if run.summary.is_some() => {
                let name = self.schedule.as_deref().unwrap_or_default();
                schedule_csv(name, &run.schedule, run.loader).map(|text| Some(text.into_bytes()))
            }
            (Export::Toml, Some(Run { measured: Some(run), .. })) => {
                Ok(Some(measured_scenario(run).into_bytes()))
            }
            (Export::Toml, Some(_)) => Err(export.refuse("a job without traces")),
            (Export::Dot | Export::Csv | Export::Toml, _) => Ok(None),
            _ => Err(export.refuse("one job")),
        }
    }
}

impl Report for Fixed {
    fn edits(&self, _layout: usize) -> Result<Patch, Refusal> {
        Ok(self.patch.clone())
    }

    fn open_questions(&self) -> &[Undecided] {
        &self.check.undecided
    }

    fn sources(&self) -> Option<&Sources> {
        self.check.sources()
    }

    fn verdict(&self) -> Verdict {
        self.check.verdict
    }

    fn findings(&self) -> Vec<&Finding> {
        self.check.findings()
    }

    fn full_text(&self) -> String {
        text::summary::fixed(self)
    }

    fn full_answer(&self) -> Answer {
        self.check.full_answer()
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        self.check.export(export, view)
    }
}

impl Report for Simulation {
    fn open_questions(&self) -> &[Undecided] {
        &self.check.undecided
    }

    fn sources(&self) -> Option<&Sources> {
        Some(&self.check.sources)
    }

    fn verdict(&self) -> Verdict {
        self.check.verdict
    }

    fn findings(&self) -> Vec<&Finding> {
        self.check.findings()
    }

    fn full_text(&self) -> String {
        text::summary::simulation(self)
    }

    fn full_answer(&self) -> Answer {
        answers::simulation(self)
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            Export::Markdown => {
                Ok(self.step.as_ref().map(|step| text::summary::rank_table(step).markdown().into_bytes()))
            }
            Export::Picture(format) => pictures::timelines(|| self.answer(), &[&self.check], format, view),
            _ => self.check.export(export, view),
        }
    }
}

impl Report for Comparison {
    fn sources(&self) -> Option<&Sources> {
        Some(&self.sources)
    }

    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn findings(&self) -> Vec<&Finding> {
        self.results.iter().flat_map(Report::findings).collect()
    }

    fn full_text(&self) -> String {
        let own = text::comparison::own_rows(self);
        let findings: String = own.map(|row| text::findings::findings(&row.check.findings)).collect();
        let measured =
            self.results.iter().find_map(|row| row.measured.as_ref()).map(text::measured::measured);
        findings + &text::comparison::text(self) + &measured.unwrap_or_default()
    }

    fn full_answer(&self) -> Answer {
        answers::comparison(self)
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            Export::Markdown => Ok(Some(text::comparison::markdown(self).into_bytes())),
            Export::Csv => text::comparison::flat_table(self).csv().map(Some),
            Export::Picture(format) if self.points.len() > 1 => charts::draw(self, format, view),
            Export::Picture(format) => {
                let running: Vec<&Check> = self
                    .results
                    .iter()
                    .map(|row| &row.check)
                    .filter(|check| check.verdict != Verdict::Fails)
                    .collect();
                pictures::timelines(|| self.answer(), &running, format, view)
            }
            Export::Toml => match self.results.iter().find(|row| row.check.run.is_some()) {
                Some(row) => row.export(export, view),
                None => Err(export.refuse("this comparison")),
            },
            _ => Err(export.refuse("a comparison")),
        }
    }
}

impl Report for Optimization {
    fn open_questions(&self) -> &[Undecided] {
        self.simulation.open_questions()
    }

    fn sources(&self) -> Option<&Sources> {
        Some(&self.simulation.check.sources)
    }

    fn verdict(&self) -> Verdict {
        self.simulation.verdict()
    }

    fn findings(&self) -> Vec<&Finding> {
        self.simulation.findings()
    }

    fn full_text(&self) -> String {
        text::optimization::text(self)
    }

    fn full_answer(&self) -> Answer {
        answers::optimization(self)
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            Export::Csv if self.frontier.is_empty() && self.recomputes_in_its_own_way() => {
                let name = self.simulation.check.schedule.as_deref().unwrap_or_default();
                Err(Refusal::new(format!(
                    "the fastest schedule is {name}, and PyTorch cannot recompute as it does"
                ))
                .help("--framework pytorch keeps the search to what PyTorch runs".to_owned()))
            }
            Export::Picture(format) if self.frontier.is_empty() => {
                pictures::timelines(|| self.answer(), &[&self.simulation.check], format, view)
            }
            _ if self.frontier.is_empty() => self.simulation.export(export, view),
            Export::Markdown => Ok(Some(text::optimization::table(&self.frontier).markdown().into_bytes())),
            Export::Csv => text::optimization::flat_table(&self.frontier).csv().map(Some),
            Export::Picture(format) => {
                text::optimization::chart(self, view).render(format).map(Some).map_err(refuse)
            }
            _ => Err(export.refuse("a frontier")),
        }
    }
}

impl Report for Plan {
    fn edits(&self, layout: usize) -> Result<Patch, Refusal> {
        self.patch(layout)
    }

    fn open_questions(&self) -> &[Undecided] {
        &self.undecided
    }

    fn sources(&self) -> Option<&Sources> {
        Some(&self.sources)
    }

    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn findings(&self) -> Vec<&Finding> {
        self.findings.iter().collect()
    }

    fn full_text(&self) -> String {
        if self.sizes.is_empty() { text::plan::text(self) } else { text::sizes::text(self) }
    }

    fn full_answer(&self) -> Answer {
        answers::plan(self)
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        let is_sized = !self.sizes.is_empty();
        match export {
            Export::Markdown | Export::Csv | Export::Picture(_) if self.candidates.is_empty() => Ok(None),
            Export::Markdown if is_sized => Ok(Some(text::sizes::table(self).markdown().into_bytes())),
            Export::Csv if is_sized => text::sizes::flat_table(self).csv().map(Some),
            Export::Picture(format) if is_sized => {
                Chart::render_grid(&text::sizes::charts(self), view.title.as_deref(), format)
                    .map(Some)
                    .map_err(refuse)
            }
            Export::Markdown => Ok(Some(text::plan::table(self).markdown().into_bytes())),
            Export::Csv => text::plan::flat_table(self).csv().map(Some),
            Export::Picture(format) => text::plan::chart(self, view).render(format).map(Some).map_err(refuse),
            _ => Err(export.refuse("a plan")),
        }
    }
}

impl Report for Calibration {
    fn sources(&self) -> Option<&Sources> {
        Some(&self.sources)
    }

    fn full_text(&self) -> String {
        text::calibration::calibration(self)
    }

    fn full_answer(&self) -> Answer {
        answers::calibration(self)
    }

    fn export(&self, export: Export, _view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            Export::Toml => Ok(Some(self.scenario().into_bytes())),
            Export::Markdown => Ok(Some(text::calibration::runs(self).markdown().into_bytes())),
            _ => Err(export.refuse("a calibration")),
        }
    }
}
