//! What values take on the heap. The parser adds up the same amounts as it goes.

use alloc::{borrow::Cow, string::String, vec::Vec};

use crate::{
    Json, Message, Object, Packet, RpcError,
    types::{Change, LogMessage, Progress, Task},
};

/// What an allocation takes, with an allocator's usual rounding and header.
#[inline]
pub(crate) const fn block(bytes: usize) -> usize {
    if bytes == 0 { 0 } else { bytes + 24 }
}

#[inline(always)]
fn list<T>(items: &Vec<T>, weight: impl Fn(&T) -> usize) -> usize {
    let mut sum = block(items.capacity() * size_of::<T>());
    for item in items {
        sum += weight(item);
    }
    sum
}

fn text(text: Option<&String>) -> usize {
    text.map_or(0, |text| block(text.capacity()))
}

impl Json {
    /// The bytes that it takes on the heap.
    #[doc(hidden)]
    #[inline(always)]
    pub fn weight(&self) -> usize {
        match self {
            Self::Null | Self::Bool(_) => 0,
            Self::Number(number) => number.weight(),
            Self::String(text) => block(text.capacity()),
            Self::Array(items) => array(items),
            Self::Object(object) => object.weight(),
        }
    }

    /// What it would weigh if no member had been kept as text. This builds each that was.
    pub(crate) fn built_weight(&self) -> usize {
        match self {
            Self::Array(items) => list(items, Self::built_weight),
            Self::Object(object) => {
                list(&object.0, |(key, value)| value.get().built_weight() + owned(key))
            }
            _ => self.weight(),
        }
    }
}

/// Only containers cost a call, since every result is weighed.
#[inline(never)]
fn array(items: &Vec<Json>) -> usize {
    list(items, Json::weight)
}

impl Object {
    /// The bytes that it takes on the heap.
    #[doc(hidden)]
    #[inline(never)]
    pub fn weight(&self) -> usize {
        list(&self.0, |(key, value)| value.weight() + owned(key))
    }
}

#[inline(always)]
#[allow(clippy::ptr_arg, reason = "only an owned key weighs anything")]
fn owned(key: &Cow<'_, str>) -> usize {
    if let Cow::Owned(key) = key { block(key.capacity()) } else { 0 }
}

impl RpcError {
    /// The bytes that it takes on the heap.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        text(Some(&self.message)) + self.data.as_deref().map_or(0, Json::weight)
    }
}

impl Packet {
    /// The bytes that it takes on the heap.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        match self {
            Self::Message(Message::Request(it)) => {
                it.id.weight() + text(Some(&it.method)) + it.params.weight()
            }
            Self::Message(Message::Notification(it)) => text(Some(&it.method)) + it.params.weight(),
            Self::Message(Message::Response(it)) => it.weight(),
            Self::Batch(packets) => list(packets, Self::weight),
            Self::Malformed(it) => it.weight(),
        }
    }
}

impl crate::Response {
    pub(crate) fn weight(&self) -> usize {
        self.id.as_ref().map_or(0, crate::RequestId::weight)
            + self.outcome.as_ref().map_or_else(RpcError::weight, Object::weight)
    }
}

impl Progress {
    /// The bytes that it takes on the heap.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        let numbers = self.progress.weight() + self.total.as_ref().map_or(0, |it| it.weight());
        numbers + text(self.message.as_ref()) + members([&self.meta]) + self.extra.weight()
    }
}

impl LogMessage {
    /// The bytes that it takes on the heap.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        let names = self.level.as_str().len() + text(self.logger.as_ref());
        names + self.data.weight() + members([&self.meta]) + self.extra.weight()
    }
}

impl Task {
    /// The bytes that it takes on the heap.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        let texts = [&self.task_id, &self.created_at, &self.last_updated_at];
        texts.into_iter().chain(&self.status_message).map(|it| text(Some(it))).sum::<usize>()
            + self.status.as_str().len()
            + members([&self.result, &self.input_requests, &self.meta])
            + self.error.as_ref().map_or(0, RpcError::weight)
            + self.extra.weight()
    }
}

impl Change {
    /// The bytes that it takes on the heap.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        match self {
            Self::Resource(uri) => text(Some(uri)),
            Self::Task(task) => block(size_of::<Task>()) + task.weight(),
            _ => 0,
        }
    }
}

fn members<const N: usize>(objects: [&Option<Object>; N]) -> usize {
    objects.into_iter().flatten().map(Object::weight).sum()
}
