//! A runtime as hyper's executor.

use std::sync::Arc;

use mcp_driver::Runtime;

#[derive(Clone)]
pub(crate) struct Spawner(pub(crate) Arc<dyn Runtime>);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        self.0.spawn(Box::pin(task));
    }
}
