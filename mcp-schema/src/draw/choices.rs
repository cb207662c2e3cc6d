//! Where a draw's choices come from, and the record from which the edges are listed.

use alloc::vec::Vec;

/// The choices of a draw that are not 0, each with its place in the draw.
pub(super) type Route = Vec<(usize, usize)>;

enum Source<'a> {
    Caller(&'a mut dyn FnMut(usize) -> usize),
    Route(&'a Route),
}

pub(super) struct Choices<'a> {
    source: Source<'a>,
    /// The level and the number of options of each choice so far. What a choice leads to has a
    /// higher level than the choice itself.
    made: Vec<(usize, usize)>,
    pub(super) level: usize,
    /// While this is set, the source is not asked and each choice is 0.
    pub(super) is_frugal: bool,
    /// While this is not 0, it scrambles the choices, so that a second attempt differs from the first.
    pub(super) skew: u32,
}

impl<'a> Choices<'a> {
    pub(super) fn asking(caller: &'a mut dyn FnMut(usize) -> usize) -> Self {
        Self::new(Source::Caller(caller))
    }

    pub(super) fn following(route: &'a Route) -> Self {
        Self::new(Source::Route(route))
    }

    fn new(source: Source<'a>) -> Self {
        Self { source, made: Vec::new(), level: 0, is_frugal: false, skew: 0 }
    }

    /// Chooses one of `options`, or 0 if there are none.
    pub(super) fn below(&mut self, options: usize) -> usize {
        let options = options.max(1);
        if self.skew != 0 {
            self.skew = self.skew.wrapping_mul(0x2C92_77B5).wrapping_add(0xAC56_4B05) | 1;
            return (self.skew >> 16) as usize % options;
        } else if self.is_frugal {
            return 0;
        }
        let place = self.made.len();
        self.made.push((self.level, options));
        match &mut self.source {
            Source::Route(route) => route.iter().find(|it| it.0 == place).map_or(0, |it| it.1),
            Source::Caller(choose) => {
                // One digit at a time, so that a byte can answer each.
                let (mut choice, mut unit) = (0, 1);
                while unit < options {
                    let base = options.div_ceil(unit).min(256);
                    choice += unit * (choose(base) % base);
                    unit = unit.saturating_mul(base);
                }
                choice % options
            }
        }
    }

    /// The routes that add one choice to this one, among those that its last choice led to.
    pub(super) fn detours(&self) -> impl Iterator<Item = Route> {
        let route: &[_] = if let Source::Route(route) = self.source { route } else { &[] };
        let (start, floor) = match route.last() {
            Some(&(place, _)) => (place + 1, self.made.get(place).map_or(0, |it| it.0 + 1)),
            None => (0, 0),
        };
        let after = self.made.iter().enumerate().skip(start);
        let open: Vec<_> =
            after.take_while(|(_, it)| it.0 >= floor).filter(|(_, it)| it.1 > 1).collect();
        let most = open.iter().map(|(_, it)| it.1).max().unwrap_or(0);
        (1..most).flat_map(move |choice| {
            let places = open.iter().filter(|(_, it)| choice < it.1);
            places.map(|&(place, _)| [route, &[(place, choice)]].concat()).collect::<Vec<_>>()
        })
    }
}
