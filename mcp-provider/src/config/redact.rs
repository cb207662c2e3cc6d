//! Values that may hold secrets, and what is printed in their place.

use mcp_driver::Printable;

pub(super) const HIDDEN: &str = "***";

/// A value that remembers which of its parts came from variables.
#[derive(Clone)]
pub(super) struct Text {
    pub(super) value: String,
    /// The value with the name of each variable in place of what it gave.
    pub(super) written: String,
    /// What the variables gave.
    pub(super) secrets: Vec<String>,
}

impl Text {
    pub(super) fn literal(value: impl Into<String>) -> Self {
        let value = value.into();
        Self { written: value.clone(), value, secrets: Vec::new() }
    }

    pub(super) fn push(&mut self, literal: &str) {
        self.value.push_str(literal);
        self.written.push_str(literal);
    }

    pub(super) fn push_secret(&mut self, name: &str, secret: String) {
        self.value.push_str(&secret);
        self.written.extend(["${", name, "}"]);
        self.secrets.push(secret);
    }

    pub(super) fn trimmed(mut self) -> Self {
        self.value = self.value.trim().to_owned();
        self.written = self.written.trim().to_owned();
        self
    }
}

/// A reload must not restart a server because a value moved into a variable.
impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Eq for Text {}

/// Makes text printable without its secrets, and keeps what it left out.
#[derive(Default)]
pub(super) struct Redactor {
    hidden: Vec<String>,
}

impl Redactor {
    pub(super) fn hide(&mut self, secret: &str) -> &'static str {
        // Servers also quote parts: the token after `Bearer`, or the password of a URL.
        let password =
            secret.split_once("://").and_then(|(_, url)| split_user(url)?.0.split_once(':'));
        let parts = [Some(secret), secret.split_whitespace().last(), password.map(|pair| pair.1)];
        self.hidden.extend(parts.into_iter().flatten().map(str::to_owned));
        HIDDEN
    }

    /// Hides a value of the environment or of a header.
    pub(super) fn hide_value(&mut self, text: &Text) {
        self.hidden.extend_from_slice(&text.secrets);
        self.hide(&text.value);
    }

    /// A program and its arguments, or one path or URL.
    pub(super) fn line<'a>(&mut self, texts: impl IntoIterator<Item = &'a Text>) -> String {
        let mut words = Vec::new();
        let mut announced = false;
        for text in texts {
            self.hidden.extend_from_slice(&text.secrets);
            let mut rest = text.written.trim();
            while !rest.is_empty() {
                if announced && !rest.starts_with("--") {
                    words.push(self.hide(rest).to_owned());
                    announced = false;
                    break;
                }
                let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
                rest = after.trim_start();
                words.push(self.word(word));
                announced = announces_secret(word, !rest.is_empty());
            }
        }
        Printable::line(&words.join(" ")).to_string()
    }

    fn word(&mut self, word: &str) -> String {
        let before_url = word.split("://").next().unwrap_or(word);
        let label_end = before_url.find('=').or_else(|| {
            // `user:password@host`, `Name:value` or JSON.
            let colon = before_url.find(':')?;
            (is_sensitive(before_url) || word[colon..].contains('@') || word.starts_with('{'))
                .then_some(colon)
        });
        match label_end.map(|at| word.split_at(at + 1)) {
            Some((label, "")) => self.without_tokens(label),
            Some((label, value)) => self.without_tokens(label) + self.hide(value),
            None if before_url.len() < word.len() => self.url(word),
            None => self.without_tokens(word),
        }
    }

    fn url(&mut self, url: &str) -> String {
        let Some((scheme, mut rest)) = url.split_once("://") else { return String::new() };
        let mut out = format!("{scheme}://");
        if let Some((user, after)) = split_user(rest) {
            self.hidden.extend(user.split_once(':').map(|(_, password)| password.to_owned()));
            out.extend([self.hide(user), "@"]);
            rest = after;
        }
        let (place, query) = rest.split_at(rest.find(['?', '#', ';']).unwrap_or(rest.len()));
        out += &self.without_tokens(place);
        if !query.is_empty() {
            let values = query.split(['&', ';']).filter_map(|pair| pair.split_once('='));
            self.hidden.extend(values.map(|(_, value)| value.to_owned()));
            out.extend([&query[..1], self.hide(&query[1..])]);
        }
        out
    }

    fn without_tokens(&mut self, text: &str) -> String {
        let parts = text.split_inclusive(['/', '\\']).map(|part| {
            let name = part.trim_end_matches(['/', '\\']);
            let shown = if looks_generated(name) { self.hide(name) } else { name };
            [shown, &part[name.len()..]].concat()
        });
        parts.collect()
    }

    /// Takes all that was hidden so far out of `text`.
    pub(super) fn into_scrubber(mut self) -> impl Fn(&str) -> String {
        // Shorter values, such as `1` or `debug`, would blot out ordinary words.
        const MIN_LEN: usize = 6;
        // An error has marked the lines of one that it quotes.
        let long = self.hidden.iter().map(|it| it.trim()).filter(|it| it.contains('\n'));
        let quoted: Vec<_> = long.map(|it| Printable::quoted(it).to_string()).collect();
        self.hidden.extend(quoted);
        self.hidden.sort_unstable();
        self.hidden.dedup();
        move |text| {
            let secrets = self.hidden.iter().map(|it| it.trim()).filter(|it| it.len() >= MIN_LEN);
            mcp_proto::redact(text, secrets, HIDDEN).into_owned()
        }
    }
}

/// Splits what follows a URL's scheme at the `@` that ends its user and password.
fn split_user(url: &str) -> Option<(&str, &str)> {
    let authority = url.split(['/', '?', '#']).next()?;
    let host = authority.rsplit(['@', ']']).next()?;
    // People leave `/` unescaped in passwords, whose start then stands where a port would.
    let is_cut_short = host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let at = if is_cut_short { url.rfind('@') } else { authority.rfind('@') }?;
    Some((&url[..at], &url[at + 1..]))
}

fn is_sensitive(word: &str) -> bool {
    const MARKS: [&str; 10] =
        ["key", "token", "secret", "pass", "pwd", "auth", "bearer", "cred", "cookie", "header"];
    let word = word.to_ascii_lowercase();
    MARKS.iter().any(|mark| word.contains(mark))
}

/// Whether what follows `word` is likely a secret. `continues` is set inside one argument.
fn announces_secret(word: &str, continues: bool) -> bool {
    let is_flag = word.starts_with('-') && !word.contains('=');
    matches!(word, "-p" | "-k" | "-u" | "-H" | "--pat")
        || ((is_flag || continues) && is_sensitive(word))
        || (continues && (word.contains('=') || word.starts_with('{')))
}

/// Keys are long and mix in digits; the names of packages and hosts seldom do both.
fn looks_generated(name: &str) -> bool {
    let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
    let mut runs = name.split(|c: char| !c.is_ascii_alphanumeric());
    (name.len() >= 24 && digits(name) >= 10 && !name.contains('.'))
        || runs.any(|run| run.len() >= 24 || (run.len() >= 16 && digits(run) > 0))
}
