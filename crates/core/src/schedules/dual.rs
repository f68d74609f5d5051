//! The eight phases that DualPipe and DualPipeV share (DeepSeek-AI, arXiv 2412.19437).
//!
//! A rank serves two streams of micro-batches. The near one reaches it first; the far one has passed the
//! fold, which is the middle of DualPipe's ranks and the bottom of DualPipeV's V.

use std::collections::VecDeque;

use super::row::{Row, backward, forward, input, pair, weight};
use crate::packed::Packed;

/// The micro-batches that go through one of a rank's two stages.
pub(super) struct Stream {
    stage: u32,
    next_forward: u32,
    next_backward: u32,
}

impl Stream {
    pub(super) fn new(stage: u32, first_microbatch: u32) -> Self {
        Self { stage, next_forward: first_microbatch, next_backward: first_microbatch }
    }

    fn forward(&mut self) -> Packed {
        self.next_forward += 1;
        forward(self.stage, self.next_forward - 1)
    }

    fn backward(&mut self) -> Packed {
        self.next_backward += 1;
        backward(self.stage, self.next_backward - 1)
    }

    /// The two parts of the next backward.
    fn split_backward(&mut self) -> [Packed; 2] {
        self.next_backward += 1;
        [input, weight].map(|part| part(self.stage, self.next_backward - 1))
    }
}

/// One rank's place between an end of the pipeline and the fold.
pub(super) struct Place {
    /// The ranks between it and the end.
    pub(super) outside: u32,
    /// The ranks between it and the fold.
    pub(super) inside: u32,
}

/// Writes a rank with `count` micro-batches in each stream: at least twice the ranks up to the fold.
pub(super) fn phases(row: &mut Row, place: Place, count: u32, mut near: Stream, mut far: Stream) {
    let Place { outside, inside } = place;
    // 1. Near forwards.
    row.repeat(0..2 * inside, |_| [near.forward()]);
    // 2. Forwards of both.
    row.repeat(0..outside + 1, |_| [near.forward(), far.forward()]);
    // 3. The first far backwards, split so that their gradients leave sooner.
    row.repeat(0..inside, |_| {
        let [input, weight] = far.split_backward();
        [input, weight, far.forward()]
    });
    // 4. The steady state. At the fold, the first forward and backward are not overlapped.
    let steady = count - 2 * inside - outside - 1;
    let first = [near.forward(), far.backward()];
    row.push(if inside == 0 { first } else { pair(first[0], first[1]) });
    row.push(pair(far.forward(), near.backward()));
    row.repeat(1..steady, |_| {
        let ([a, b], [c, d]) = (pair(near.forward(), far.backward()), pair(far.forward(), near.backward()));
        [a, b, c, d]
    });
    // 5. The last far forwards.
    row.repeat(0..inside, |_| {
        let (alone, [a, b]) = (far.backward(), pair(far.forward(), near.backward()));
        [alone, a, b]
    });
    // 6. Backwards of both, the second half of them split.
    let mut put_off = VecDeque::new();
    for turn in 0..2 * (outside + 1) {
        let stream = if turn % 2 == 0 { &mut far } else { &mut near };
        if turn <= outside {
            row.push([stream.backward()]);
        } else {
            let [input, weight] = stream.split_backward();
            row.push([input]);
            put_off.push_back(weight);
        }
    }
    // 7. The last near backwards, each after the oldest W.
    for _ in 0..inside {
        let [input, weight] = near.split_backward();
        row.push(put_off.pop_front().into_iter().chain([input]));
        put_off.push_back(weight);
    }
    // 8. The Ws that are left.
    row.push(put_off);
}
