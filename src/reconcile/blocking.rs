//! Work that grows with the input stays off the runtime thread.

use tokio::task::JoinHandle;

/// The result of work that was started with `spawn_blocking`. A panic in it goes on here.
pub(super) async fn joined<T>(work: JoinHandle<T>) -> T {
    match work.await {
        Ok(result) => result,
        Err(error) => std::panic::resume_unwind(
            error
                .try_into_panic()
                .unwrap_or_else(|error| Box::new(error)),
        ),
    }
}
