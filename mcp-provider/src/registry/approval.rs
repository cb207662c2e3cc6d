//! Asking the host before a tool is called.

use std::sync::Arc;

use mcp_driver::{BoxFuture, Error, ErrorKind, Json, Printable};

use super::ToolRegistry;
use crate::tool::RegisteredTool;

pub(super) type Approver =
    Arc<dyn Fn(RegisteredTool, Json) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// The approval that one call needs.
pub(super) struct Approval {
    approver: Approver,
    arguments: Json,
}

impl ToolRegistry {
    /// Has every later [call](Self::call) wait for `approve`, in place of any earlier such function.
    ///
    /// It is given the tool and the arguments. If it gives a reason for refusing, nothing is sent and
    /// the call fails with [`ErrorKind::Denied`] and that reason. Each call runs a clone of it, so
    /// it may move what it has captured into its future.
    ///
    /// A server's tool is the one that the running server lists, never a saved one, so the server is
    /// started first. The call is denied too if the tool or its server's config changes meanwhile.
    /// The call's timeout stands still during the wait, which a cancellation or a shutdown ends.
    ///
    /// ```
    /// use mcp_provider::{ErrorKind, ToolRegistry};
    ///
    /// # futures_lite::future::block_on(async {
    /// let registry = ToolRegistry::new();
    /// registry.insert("erase", |(): ()| async { Ok("erased") })?;
    /// registry.approve_with(|tool, _arguments| async move {
    ///     match tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) {
    ///         Some(true) => Ok(()),
    ///         _ => Err("the user allows only reading".into()),
    ///     }
    /// });
    /// assert_eq!(registry.call("erase", ()).await.unwrap_err().kind(), ErrorKind::Denied);
    /// # Ok::<(), mcp_provider::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("permission", "confirmation"))]
    pub fn approve_with<F>(
        &self,
        approve: impl FnOnce(RegisteredTool, Json) -> F + Clone + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        let approver: Approver =
            Arc::new(move |tool, arguments| Box::pin(approve.clone()(tool, arguments)));
        let _replaced = self.0.approver.lock().replace(approver);
    }

    pub(super) fn approval(&self, arguments: &Json) -> Option<Approval> {
        let approver = self.0.approver.lock().clone()?;
        Some(Approval { approver, arguments: arguments.clone() })
    }
}

impl Approval {
    pub(super) async fn ask(self, tool: RegisteredTool) -> Result<(), Error> {
        (self.approver)(tool.clone(), self.arguments).await.map_err(|reason| {
            let (name, reason) = (&tool.name, Printable::lines(&reason));
            Error::new(ErrorKind::Denied, format!("the call of \"{name}\" was denied: {reason}"))
        })
    }
}
