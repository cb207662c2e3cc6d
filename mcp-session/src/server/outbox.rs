//! What a server has yet to send.

use alloc::{
    collections::{BTreeMap, VecDeque},
    vec::Vec,
};

use mcp_proto::{Charge, Frame, RequestId, Shortage};

use crate::{ExchangeId, Transmit};

/// Where the answer to a request goes.
#[derive(Clone, Debug)]
pub(super) struct ReplyTo {
    pub(super) id: RequestId,
    pub(super) via: Option<ExchangeId>,
    pub(super) batch: Option<u64>,
    /// The place of the request, from 1, among those that the session has read.
    pub(super) serial: u64,
}

#[derive(Debug)]
struct Batch {
    via: Option<ExchangeId>,
    open: usize,
    responses: Vec<Frame>,
    /// For its responses, and for the copy that joins them.
    charge: Charge,
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// Each with its part of `small`.
    queue: VecDeque<(Transmit, usize)>,
    bytes: usize,
    /// The weight of the frames that are too small to carry a charge of their own.
    small: usize,
    /// For those frames. Its share also pays for all else that the session holds.
    charge: Charge,
    batches: BTreeMap<u64, Batch>,
    last_batch: u64,
}

/// Past either of these the client is not keeping up.
const MAX_FRAMES: usize = 4096;
const MAX_BYTES: usize = 16 << 20;
/// What a place in a queue costs, with the queue's spare room.
const ENTRY: usize = 256;
/// An empty queue with room for more than this many gives it back.
const MAX_IDLE_CAPACITY: usize = 64;

impl Outbox {
    pub(super) fn new(charge: Charge) -> Self {
        Self { charge, ..Self::default() }
    }

    /// The charge from whose share the session pays.
    pub(super) fn payer(&self) -> &Charge {
        &self.charge
    }

    pub(super) fn pop(&mut self) -> Option<Transmit> {
        let (transmit, weight) = self.queue.pop_front()?;
        self.bytes -= size(&transmit);
        self.small -= weight;
        self.charge.follow(self.small);
        if self.queue.is_empty() && self.queue.capacity() > MAX_IDLE_CAPACITY {
            self.queue = VecDeque::new();
        }
        Some(transmit)
    }

    /// A large frame stays paid for until its last byte has been written, whoever holds it then.
    #[inline]
    pub(super) fn push(&mut self, mut transmit: Transmit) {
        let mut weight = transmit.frame().map_or(0, Frame::weight) + ENTRY;
        if weight >= Charge::STEP
            && let Transmit::Send { frame, .. } | Transmit::Finish { frame, .. } = &mut transmit
        {
            self.attach_charge(frame, core::mem::take(&mut weight));
        }
        self.bytes += size(&transmit);
        self.small += weight;
        self.charge.follow(self.small);
        self.queue.push_back((transmit, weight));
    }

    #[cold]
    fn attach_charge(&self, frame: &mut Frame, weight: usize) {
        *frame = frame.clone().paid_by(self.charge.sibling().forced(weight));
    }

    /// Whether there is memory for this many copies of a frame. There always is for a small one.
    #[inline]
    pub(super) fn affords(&self, frame: &Frame, copies: usize) -> Result<(), Shortage> {
        let weight = frame.weight();
        if weight < Charge::STEP { Ok(()) } else { self.charge.sibling().grow(weight * copies) }
    }

    /// Sends a notification that may be dropped rather than let a slow reader fill our memory.
    pub(super) fn push_if_room(&mut self, within: Option<ExchangeId>, frame: Frame) -> bool {
        let has_room = !self.is_backed_up() && self.affords(&frame, 1).is_ok();
        if has_room {
            self.push(Transmit::Send { within, frame });
        }
        has_room
    }

    #[inline]
    pub(super) fn is_backed_up(&self) -> bool {
        self.queue.len() >= MAX_FRAMES || self.is_heavy()
    }

    /// A client that is past its share of the memory may leave next to nothing unread.
    #[inline]
    pub(super) fn is_heavy(&self) -> bool {
        self.bytes >= Charge::STEP && (self.bytes >= MAX_BYTES || self.charge.is_short())
    }

    pub(super) fn len(&self) -> usize {
        self.queue.len() + self.batches.len()
    }

    /// Starts a batch, which is held open until [`Self::settle`] is called for it with no frame.
    pub(super) fn open_batch(&mut self, via: Option<ExchangeId>) -> u64 {
        self.last_batch += 1;
        let (responses, charge) = (Vec::new(), self.charge.sibling());
        self.batches.insert(self.last_batch, Batch { via, open: 1, responses, charge });
        self.last_batch
    }

    /// Makes a batch wait for one more call to [`Self::settle`].
    pub(super) fn expect(&mut self, batch: Option<u64>) {
        if let Some(batch) = batch.and_then(|batch| self.batches.get_mut(&batch)) {
            batch.open += 1;
        }
    }

    /// Ends a request with a response, or a cancelled one without.
    pub(super) fn settle(
        &mut self,
        via: Option<ExchangeId>,
        batch: Option<u64>,
        response: Option<Frame>,
    ) {
        let Some(number) = batch else {
            return match (response, via) {
                (Some(frame), _) => self.push(Transmit::Finish { via, frame }),
                (None, Some(id)) => self.push(Transmit::Abandon { id, notice: None }),
                (None, None) => {}
            };
        };
        let Some(batch) = self.batches.get_mut(&number) else { return };
        batch.charge.force(response.as_ref().map_or(0, |frame| 2 * frame.weight() + ENTRY));
        batch.responses.extend(response);
        batch.open -= 1;
        if batch.open == 0
            && let Some(batch) = self.batches.remove(&number)
        {
            let whole = (!batch.responses.is_empty()).then(|| Frame::batch(&batch.responses));
            let via = batch.via;
            drop(batch);
            self.settle(via, None, whole);
        }
    }
}

fn size(transmit: &Transmit) -> usize {
    transmit.frame().map_or(0, |frame| frame.bytes().len())
}
