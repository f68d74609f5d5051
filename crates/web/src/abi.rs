//! The module's imports and exports. `app/engine/worker.ts` is the other side.
#![allow(unsafe_code, reason = "only to name imports and exports; there is no unsafe block")]

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use pipeplan_api::Options;

use crate::engine::{Engine, Reply};

#[link(wasm_import_module = "page")]
unsafe extern "C" {
    /// Milliseconds since some fixed moment.
    safe fn now() -> f64;
    safe fn progress(share: f64);
    safe fn reply_json(start: *const u8, length: usize);
    safe fn reply_bytes(start: *const u8, length: usize);
    safe fn panicked(start: *const u8, length: usize);
}

thread_local! {
    static INBOX: RefCell<Vec<u8>> = RefCell::default();
    static ENGINE: RefCell<Engine> = RefCell::new(start());
}

fn start() -> Engine {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.to_string();
        panicked(message.as_ptr(), message.len());
    }));
    pipeplan_search::clock::NOW.get_or_init(|| || Duration::from_secs_f64(now() / 1e3));
    let mut options = Options::default();
    options.progress = Some(Arc::new(|done, total| progress(done as f64 / total.max(1) as f64)));
    Engine::new(options)
}

/// Makes room for the next request, and says where to write it.
#[unsafe(no_mangle)]
extern "C" fn reserve(length: usize) -> *mut u8 {
    INBOX.with_borrow_mut(|inbox| {
        *inbox = vec![0; length];
        inbox.as_mut_ptr()
    })
}

/// Replies to what was written: a request of this length in JSON, and then its files.
#[unsafe(no_mangle)]
extern "C" fn serve(request_length: usize) {
    let inbox = INBOX.take();
    let (request, files) = inbox.split_at(request_length);
    match ENGINE.with_borrow_mut(|engine| engine.serve(request, files)) {
        Reply::Json(json) => {
            let text = json.to_string();
            reply_json(text.as_ptr(), text.len());
        }
        Reply::Bytes(bytes) => reply_bytes(bytes.as_ptr(), bytes.len()),
    }
}
