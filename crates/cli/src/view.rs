//! The flags that choose what a picture shows.

use clap::Args;
use pipeplan_api::{Ranks, View, Window};

#[derive(Args, Clone)]
#[command(next_help_heading = "Pictures")]
pub(crate) struct ViewFlags {
    /// Show this stretch of time, in ms: 10..25, 10.. or ..25
    #[arg(long, value_name = "START..END", allow_hyphen_values = true)]
    window: Option<Window>,
    /// Show these ranks, such as 0-3,7
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    ranks: Option<Ranks>,
    /// Single out the chain of actions that sets the step time
    #[arg(long)]
    critical_path: bool,
    /// Single out one micro-batch's journey
    #[arg(long, value_name = "MICROBATCH", allow_negative_numbers = true)]
    follow: Option<u32>,
    /// Draw what each rank holds under its lane, with the limit
    #[arg(long)]
    memory: bool,
    /// A heading for the picture
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The width of a timeline in pixels (default 1100); a PNG has twice as many
    #[arg(long, value_name = "PIXELS", allow_negative_numbers = true)]
    width: Option<u32>,
}

impl From<ViewFlags> for View {
    fn from(flags: ViewFlags) -> Self {
        let mut view = Self::default();
        view.window = flags.window;
        view.ranks = flags.ranks;
        view.critical_path = flags.critical_path;
        view.follow = flags.follow;
        view.memory = flags.memory;
        view.title = flags.title;
        view.width = flags.width;
        view
    }
}
