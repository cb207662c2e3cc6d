//! The command line's words for a completion.

use clap::Args;
use mcp_driver::{
    Object,
    types::{CompletionContext, CompletionRequest, PartialArgument, Reference},
};

#[derive(Debug, Args)]
pub(crate) struct Partial {
    /// A prompt's name, or a resource template such as 'file:///{path}'
    #[arg(value_name = "PROMPT|TEMPLATE")]
    reference: String,
    /// The arguments typed so far. The last is completed, and may be only a name
    #[arg(value_name = "K=V", required = true)]
    typed: Vec<String>,
}

impl Partial {
    pub(crate) fn request(&self) -> CompletionRequest {
        let reference = match self.reference.contains('{') || self.reference.contains("://") {
            true => Reference::template(&self.reference),
            false => Reference::prompt(&self.reference),
        };
        let mut typed = self.typed.iter().map(|it| it.split_once('=').unwrap_or((it, "")));
        let (name, value) = typed.next_back().unwrap_or_default();
        let earlier: Object = typed.map(|(name, value)| (name.to_owned(), value)).collect();
        let request = CompletionRequest::new(reference, PartialArgument::new(name, value));
        match earlier.is_empty() {
            true => request,
            false => request.context(CompletionContext::new().arguments(earlier)),
        }
    }
}
