//! The cookies of a link, with which a load balancer keeps a session on one replica.
//!
//! A link sends nothing outside its server's origin, so `Domain` and `Secure` have nothing to decide.
//! `Path` only tells cookies of one name apart: a gateway that rewrites paths leaves it wrong, and the
//! session must not be lost for that.

use std::time::{Duration, SystemTime};

use cookie::{Cookie, time::OffsetDateTime};
use http::{HeaderMap, HeaderValue, Request, header};
use mcp_session::Time;

/// The most bytes of names, values and paths. Common servers refuse a longer header.
const MAX_SIZE: usize = 7 << 10;
/// The most cookies. With their separators they stay below 8 KiB.
const MAX_COUNT: usize = 64;
/// The start of 2026, which is in the past whenever this runs.
const PAST: Duration = Duration::from_secs(1_767_225_600);

/// The one that was set longest ago comes first, and makes room.
#[derive(Default)]
pub(super) struct Cookies(Vec<Kept>);

struct Kept {
    name: String,
    value: String,
    /// It has no `/` at its end.
    path: String,
    /// `None` if it lasts as long as the link.
    expires: Option<Time>,
}

impl Cookies {
    /// Keeps what a response sets.
    pub(super) fn learn(&mut self, now: Time, headers: &HeaderMap) {
        let lines = headers.get_all(header::SET_COOKIE).iter().filter_map(|it| it.to_str().ok());
        for cookie in lines.filter_map(|line| Cookie::parse(line).ok()) {
            let (name, value) = (cookie.name().to_owned(), cookie.value().to_owned());
            let path = cookie.path().unwrap_or_default().trim_end_matches('/').to_owned();
            self.0.retain(|kept| kept.name != name || kept.path != path);
            let expires = lifetime(&cookie, headers).map(|life| now + life);
            self.0.extend(
                Some(Kept { name, value, path, expires }).filter(|it| it.size() <= MAX_SIZE),
            );
            self.expire(now);
            while self.0.len() > MAX_COUNT || self.size() > MAX_SIZE {
                self.0.remove(0);
            }
        }
    }

    pub(super) fn expire(&mut self, now: Time) {
        self.0.retain(|kept| kept.expires.is_none_or(|end| end > now));
    }

    /// Adds one of each name to a request, in place of the caller's own cookie of that name.
    pub(super) fn add_to<B>(&self, request: &mut Request<B>) {
        if self.0.is_empty() {
            return;
        }
        let fits_best = |kept: &&Kept| {
            let namesakes = self.0.iter().filter(|other| other.name == kept.name);
            let best = namesakes.max_by_key(|other| other.fit(request.uri().path()));
            best.is_some_and(|best| best.path == kept.path)
        };
        let kept: Vec<_> = self.0.iter().filter(fits_best).collect();
        let headers = request.headers_mut();
        let own = headers.get_all(header::COOKIE).iter().filter_map(|it| it.to_str().ok());
        let own = own.flat_map(Cookie::split_parse).flatten();
        let own = own.filter(|own| self.0.iter().all(|kept| kept.name != own.name()));
        let kept = kept.iter().map(|kept| format!("{}={}", kept.name, kept.value));
        let pairs: Vec<_> = own.map(|own| own.stripped().to_string()).chain(kept).collect();
        if let Ok(mut value) = HeaderValue::try_from(pairs.join("; ")) {
            value.set_sensitive(true);
            headers.insert(header::COOKIE, value);
        }
    }

    fn size(&self) -> usize {
        self.0.iter().map(Kept::size).sum()
    }
}

impl Kept {
    fn size(&self) -> usize {
        self.name.len() + self.value.len() + self.path.len()
    }

    /// How much of a request's path its own covers, or `None` if it is for another.
    fn fit(&self, path: &str) -> Option<usize> {
        let rest = path.strip_prefix(&self.path)?;
        (rest.is_empty() || rest.starts_with('/')).then_some(self.path.len())
    }
}

/// A link has no calendar, so `Expires` is measured from the response's `Date`. Without that, only
/// a time long ago counts, which is how servers remove a cookie.
fn lifetime(cookie: &Cookie<'_>, headers: &HeaderMap) -> Option<Duration> {
    let date = || httpdate::parse_http_date(headers.get(header::DATE)?.to_str().ok()?).ok();
    let life = cookie.max_age().or_else(|| {
        let left = |date| Some(cookie.expires_datetime()? - OffsetDateTime::from(date));
        date()
            .map_or_else(|| left(SystemTime::UNIX_EPOCH + PAST).filter(|it| it.is_negative()), left)
    })?;
    Some(life.try_into().unwrap_or_default())
}
