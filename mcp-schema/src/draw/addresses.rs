//! Keeps drawn text from naming a real host, which a tool might then reach.

use alloc::string::String;
use core::net::{IpAddr, SocketAddr};

pub(super) type Texts = &'static [&'static str];

const URLS: Texts = &[
    "https://example.invalid/",
    "https://example.invalid/%C3%A9?a=b#c",
    "http://example.invalid",
    "",
];
const HOSTS: Texts = &["example.invalid", "192.0.2.1", "2001:db8::1", "example.invalid:1", ""];
const MAILBOXES: Texts = &["a@example.invalid", "a.b+c@example.invalid", ""];

/// The last labels by which a bare host name is told from the name of a file.
const DOMAINS: &str = "ai app cloud co com dev edu gov internal io lan local localhost net org";

/// The texts for a property whose name, such as `baseUrl` or `hosts`, shows that it holds an address.
pub(super) fn for_name(name: &str) -> Option<Texts> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for character in name.chars().take(128) {
        spaced.extend((previous.is_lowercase() && character.is_uppercase()).then_some(' '));
        spaced.push(character.to_ascii_lowercase());
        previous = character;
    }
    let kind = |word: &str| match word {
        "url" | "uri" | "href" | "link" | "endpoint" | "webhook" | "website" | "proxy" => {
            Some(URLS)
        }
        "host" | "hostname" | "domain" | "fqdn" | "server" | "ip" | "ipv" | "addr" | "address"
        | "addresse" => Some(HOSTS),
        "email" => Some(MAILBOXES),
        _ if word.ends_with("url") && word != "curl" => Some(URLS),
        _ => None,
    };
    let mut words = spaced.split(|it: char| !it.is_ascii_alphabetic());
    words.find_map(|word| kind(word).or_else(|| kind(word.strip_suffix('s')?)))
}

/// The texts to try where a pattern may ask for an address.
pub(super) fn reserved() -> impl Iterator<Item = &'static str> {
    [URLS, HOSTS, MAILBOXES].into_iter().flatten().copied().filter(|it| !it.is_empty())
}

/// Whether text has a URL, an IP address or what looks like a host's name in it.
pub(super) fn is_in(text: &str) -> bool {
    let is_address = |word: &str| {
        let host = word.split(':').next().unwrap_or_default();
        let last = host.rsplit_once('.').map(|it| it.1);
        word.parse::<IpAddr>().is_ok()
            || word.parse::<SocketAddr>().is_ok()
            || host.eq_ignore_ascii_case("localhost")
            || DOMAINS.split(' ').any(|it| last.is_some_and(|last| last.eq_ignore_ascii_case(it)))
    };
    text.contains("://") || text.split([' ', ',', '/', '@', '=']).any(is_address)
}
