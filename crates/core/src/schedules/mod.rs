//! The built-in schedules: one file each, registered in [`ALL`].

mod builtin;
mod dual;
mod dualpipe;
mod dualpipev;
mod early_recompute;
mod fairscale;
mod forward_only;
mod gpipe;
mod interleaved;
mod interleaved_overlap;
mod interleaved_zero_bubble;
mod last_no_recompute;
mod looped_bfs;
mod one_f_one_b;
mod rounds;
mod row;
mod shifted_critical_path;
mod zb_h1;
mod zb_h2;
mod zbv_zero_bubble;
mod zero_bubble;

pub use fairscale::fairscale_gpipe;

pub use builtin::Builtin;

static ALL: &[Builtin] = &[
    gpipe::SCHEDULE,
    one_f_one_b::SCHEDULE,
    forward_only::SCHEDULE,
    early_recompute::SCHEDULE,
    last_no_recompute::SCHEDULE,
    shifted_critical_path::SCHEDULE,
    interleaved::SCHEDULE,
    interleaved_overlap::SCHEDULE,
    looped_bfs::SCHEDULE,
    zb_h1::SCHEDULE,
    zb_h2::SCHEDULE,
    interleaved_zero_bubble::SCHEDULE,
    zbv_zero_bubble::SCHEDULE,
    dualpipe::SCHEDULE,
    dualpipev::SCHEDULE,
];

impl Builtin {
    /// Every built-in schedule, simplest first.
    pub fn all() -> &'static [Builtin] {
        ALL
    }

    /// The schedule with this name or spelling, whatever its letter case, hyphens and underscores.
    /// The name of PyTorch's class, such as `ScheduleGPipe`, finds it too.
    pub fn find(name: &str) -> Option<&'static Builtin> {
        let letters =
            |name| str::bytes(name).filter(|c| !matches!(c, b'-' | b'_')).map(|c| c.to_ascii_lowercase());
        let is_named = |known| {
            letters(name).eq(letters(known)) || letters(name).eq(letters("Schedule").chain(letters(known)))
        };
        ALL.iter().find(|schedule| schedule.names().any(is_named))
    }
}
