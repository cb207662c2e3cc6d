//! Asking the user to fill in a form that is derived from a type.

use std::any::type_name;

use mcp_proto::{
    RpcError,
    types::{ElicitAction, ElicitRequest},
};
use mcp_schema::DerivedForm;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;

use super::{probe, schemas::derive, state::Call};

/// What the user did with the form of [`Call::elicit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "the user may have said no"]
pub enum Elicited<T> {
    /// The user filled it in.
    Accepted(T),
    /// The user said no.
    Declined,
    /// The user dismissed it without choosing.
    Cancelled,
}

impl<T> Elicited<T> {
    /// What the user entered, if they accepted.
    pub fn accepted(self) -> Option<T> {
        if let Self::Accepted(value) = self { Some(value) } else { None }
    }
}

impl Call {
    /// Asks the user to fill in a form for a `T`. Never ask for secrets in one.
    ///
    /// It waits as [`Self::answer`] does: if the answer is not in, **the handler is dropped here and
    /// is run again from its start**. It has no error to handle, so it fits any function.
    ///
    /// `T` is a struct whose fields are strings, numbers, booleans, enums of plain names, lists of
    /// such enums, or options of those. It can also be one such value. Doc comments describe the
    /// fields. Any other `T` fails the call, as does an answer that breaks its ranges or patterns.
    ///
    /// ```
    /// use mcp_driver::Call;
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Booking {
    ///     /// How many people are coming.
    ///     #[schemars(range(min = 1, max = 12))]
    ///     guests: u8,
    ///     wishes: Option<String>,
    /// }
    ///
    /// async fn guests(cx: &Call) -> Result<u8, Box<dyn std::error::Error>> {
    ///     let booking = cx.elicit::<Booking>("Which table?").await.accepted();
    ///     Ok(booking.ok_or("the user booked nothing")?.guests)
    /// }
    /// ```
    #[doc(alias = "elicitation")]
    pub async fn elicit<T>(&self, message: impl Into<String>) -> Elicited<T>
    where
        T: DeserializeOwned + JsonSchema,
    {
        let schema = derive::<T>(SchemaSettings::draft2020_12(), &probe::structs::<T>());
        let form = DerivedForm::new(schema).map_err(|error| {
            let message = format!("`{}` cannot be a form: {error}", type_name::<T>());
            tracing::error!("{message}");
            RpcError::internal(message).into()
        });
        let form = self.or_interrupt(form).await;
        let answer = self.answer(ElicitRequest::form(message, form.requested_schema())).await;
        let Some(content) = answer.accepted() else {
            let has_declined = answer.action == ElicitAction::Decline;
            return if has_declined { Elicited::Declined } else { Elicited::Cancelled };
        };
        let value = form.value(content).map_err(|error| error.to_string());
        let value = value.and_then(|it| it.decode_lenient().map_err(|error| error.to_string()));
        let wrong = |why| RpcError::invalid_params(format!("the answer to a form is wrong: {why}"));
        Elicited::Accepted(self.or_interrupt(value.map_err(|why| wrong(why).into())).await)
    }
}
