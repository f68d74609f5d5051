//! DeepSpeed's hostfile, and the filters `--include` and `--exclude` over it.

use std::collections::{BTreeMap, BTreeSet};

use pipeplan_diagnostics::words::{count, did_you_mean};
use pipeplan_diagnostics::{Missing, Rule};
use pipeplan_shell::Text;

use crate::launchers::report::Report;
use crate::launchers::setting::{Count, Known, Setting, unknown};

pub(super) static HOSTFILE: Rule = Rule::new("deepspeed-hostfile");
pub(super) static FILTER: Rule = Rule::new("deepspeed-filter");

#[derive(Clone)]
pub(super) struct Host {
    pub(super) name: String,
    pub(super) slots: Known,
}

/// The hosts of the file that `option` names.
pub(super) fn parse(option: &Setting, file: &Text, report: &mut Report<'_>) -> Result<Vec<Host>, Missing> {
    let text = file.known().ok_or_else(|| file.unknown().map_or_else(Missing::after_error, unknown))?;
    let at = |line: &str| Setting::option(&option.key, Text::default(), file.part(line));
    let (mut hosts, mut lines) = (vec![], BTreeMap::new());
    for line in
        text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let digits = rest
            .trim_start()
            .strip_prefix("slots=")
            .and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        let Some(slots) = digits.and_then(|digits| digits.parse().ok()) else {
            let message = "deepspeed cannot read a line of its hostfile";
            report.error(&HOSTFILE, message, &[(&at(line), "not `NAME slots=N`")]);
            return Err(Missing::after_error());
        };
        if let Some(first) = lines.insert(name, line) {
            let message = format!("the hostfile of deepspeed lists `{name}` twice");
            report.error(&HOSTFILE, message, &[(&at(line), "again"), (&at(first), "first here")]);
            return Err(Missing::after_error());
        }
        hosts.push(Host { name: name.to_owned(), slots: Ok(at(line).with(slots)) });
    }
    if hosts.is_empty() {
        report.error(&HOSTFILE, "the hostfile of deepspeed lists no host", &[(option, "")]);
        return Err(Missing::after_error());
    }
    Ok(hosts)
}

/// The slots that a filter names on each host. None stands for all of them.
type Slots = BTreeMap<String, BTreeSet<u64>>;

pub(super) struct Filter<'a> {
    option: &'a Setting,
    named: Slots,
}

impl<'a> Filter<'a> {
    pub(super) fn parse(option: &'a Setting, report: &mut Report<'_>) -> Result<Self, Missing> {
        let mut named = Slots::new();
        for part in option.value.known().ok_or_else(|| option.missing())?.split('@') {
            let (host, slots) =
                part.split_once(':').map_or((part, None), |(host, slots)| (host, Some(slots)));
            let slots = slots.into_iter().flat_map(|slots| slots.split(','));
            let Ok(slots) = slots.map(|slot| slot.trim().parse()).collect::<Result<Vec<u64>, _>>() else {
                report
                    .error(&FILTER, format!("deepspeed cannot read the slots in `{part}`"), &[(option, "")])
                    .note("slots are numbers with commas between them, and `@` stands between hosts: `a:0,1@b:2,3`");
                return Err(Missing::after_error());
            };
            named.entry(host.to_owned()).or_default().extend(slots);
        }
        Ok(Self { option, named })
    }

    /// The hosts that it includes, where the hostfile is not at hand.
    pub(super) fn hosts(&self, otherwise: &Missing) -> Vec<Host> {
        let host = |(name, slots): (&String, &BTreeSet<u64>)| Host {
            name: name.clone(),
            slots: if slots.is_empty() {
                Err(otherwise.clone())
            } else {
                Ok(self.option.with(slots.len() as u64))
            },
        };
        self.named.iter().map(host).collect()
    }

    /// The hosts that are left when it includes, or else excludes, what it names.
    pub(super) fn apply(
        &self,
        hosts: Vec<Host>,
        includes: bool,
        report: &mut Report<'_>,
    ) -> Result<Vec<Host>, Missing> {
        self.check(&hosts, report)?;
        let left = |Host { name, slots }: Host| {
            let slots = match (self.named.get(&name).map(|named| named.len() as u64), includes) {
                (None, true) | (Some(0), false) => return None,
                (None, false) | (Some(0), true) => slots,
                (Some(named), true) => Ok(self.option.with(named)),
                (Some(named), false) => slots.map(|all| self.option.with(all.value.saturating_sub(named))),
            };
            (!slots.as_ref().is_ok_and(|slots| slots.value == 0)).then_some(Host { name, slots })
        };
        let hosts: Vec<_> = hosts.into_iter().filter_map(left).collect();
        if hosts.is_empty() {
            report.error(
                &FILTER,
                format!("{} leaves deepspeed no GPU", self.option.key),
                &[(self.option, "")],
            );
            return Err(Missing::after_error());
        }
        Ok(hosts)
    }

    fn check(&self, hosts: &[Host], report: &mut Report<'_>) -> Result<(), Missing> {
        let (option, key) = (self.option, &self.option.key);
        let by_name: BTreeMap<&str, &Known> =
            hosts.iter().map(|host| (host.name.as_str(), &host.slots)).collect();
        for (name, slots) in &self.named {
            match (by_name.get(name.as_str()), slots.last()) {
                (None, _) if by_name.keys().eq(&["localhost"]) => {
                    let message = format!("{key} names the host `{name}`, but deepspeed has only localhost");
                    let written = option.value.as_str();
                    let slots = written
                        .rsplit(':')
                        .next()
                        .filter(|slots| slots.starts_with(|c: char| c.is_ascii_digit()));
                    report
                        .error(&FILTER, message, &[(option, "")])
                        .note("other hosts need a --hostfile")
                        .fix(
                            slots
                                .filter(|_| self.named.len() == 1)
                                .map(|slots| option.set(format!("localhost:{slots}"))),
                            "",
                        );
                }
                (None, _) => {
                    let message = format!("{key} names the host `{name}`, which is not in the hostfile");
                    report
                        .error(&FILTER, message, &[(option, "")])
                        .notes
                        .extend(did_you_mean(name, by_name.keys().copied()));
                }
                (Some(Ok(Count { value, from })), Some(last)) if last >= value => {
                    let has = count(*value, "slot");
                    let message =
                        format!("{key} names slot {last} of `{name}`, which has {has}, counted from 0");
                    report.error(&FILTER, message, &[(option, ""), (from, &has)]);
                }
                _ => continue,
            }
            return Err(Missing::after_error());
        }
        Ok(())
    }
}
