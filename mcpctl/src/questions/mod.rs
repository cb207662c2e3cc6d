//! Answering a server's questions: elicitation and roots.

mod person;

use std::{
    io::{self, IsTerminal},
    sync::Arc,
};

use mcp_driver::{
    ClientBuilder, Error, ErrorCode, Json, Printable, RpcError,
    types::{ElicitAction, ElicitRequest, ElicitResult, Root},
};
use mcp_schema::Form;
use url::Url;

use self::person::Person;
use crate::{
    args::{Action, Answer, Arguments, Direct, Word},
    arguments,
    failure::Failure,
    output::note,
};

/// What a command answers its servers' questions with. A server is offered only what is here.
#[derive(Default)]
pub(crate) struct Answers {
    elicitation: Option<Arc<Source>>,
    roots: Vec<Root>,
}

/// Where the answer to an elicitation comes from.
enum Source {
    Person(Person),
    Refusal(ElicitAction),
    /// Each question is accepted, and a form gets these values.
    Fields(Vec<Word>),
}

impl Answers {
    pub(crate) fn of(action: &Action, is_json: bool) -> Result<Self, Failure> {
        let Some(options) = action.server().map(|server| &server.client) else {
            return Ok(Self::default());
        };
        let elicitation = Source::of(action, is_json, &options.elicit)?.map(Arc::new);
        Ok(Self { elicitation, roots: options.root.clone() })
    }

    /// Sets up the client of the server that the user knows by this name.
    pub(crate) fn configure(&self, server: &str, mut builder: ClientBuilder) -> ClientBuilder {
        if !self.roots.is_empty() {
            let roots = self.roots.clone();
            builder = builder.roots(move || roots.clone());
        }
        let Some(source) = self.elicitation.clone() else { return builder };
        let server = server.to_owned();
        builder.elicit_urls().on_elicit(move |request| {
            let (source, server) = (source.clone(), server.clone());
            async move { source.answer(&server, &request).await }
        })
    }
}

impl Source {
    fn of(action: &Action, is_json: bool, given: &[Answer]) -> Result<Option<Self>, Failure> {
        let is_stdin_taken = matches!(action, Action::Batch { .. })
            || action.arguments().is_some_and(Arguments::uses_stdin);
        // What a server lists may depend on what its client can do, and should not depend on where
        // the list is printed. So only the commands that can be asked offer this unbidden.
        let can_be_asked = action.arguments().is_some() || matches!(action, Action::Read { .. });
        // A script that takes the output may well have been started from a terminal.
        let has_person = !is_json
            && io::stdin().is_terminal()
            && io::stdout().is_terminal()
            && io::stderr().is_terminal();
        let fields = |answer: &Answer| match answer {
            Answer::Action(ElicitAction::Accept) => Ok(None),
            Answer::Fields(word) => Ok(Some(word.clone())),
            _ => {
                Err(Failure::usage("--elicit decline, cancel, ask or off must be the only answer"))
            }
        };
        Ok(Some(match given {
            [] if can_be_asked && has_person && !is_stdin_taken => Self::Person(Person::default()),
            [] | [Answer::Off] => return Ok(None),
            [Answer::Ask] if is_stdin_taken => {
                return Err(Failure::usage("--elicit ask needs stdin, which this command reads"));
            }
            [Answer::Ask] => Self::Person(Person::default()),
            [Answer::Action(it)] if *it != ElicitAction::Accept => Self::Refusal(it.clone()),
            _ => Self::Fields(
                given.iter().filter_map(|it| fields(it).transpose()).collect::<Result<_, _>>()?,
            ),
        }))
    }

    async fn answer(
        &self,
        server: &str,
        request: &ElicitRequest,
    ) -> Result<ElicitResult, RpcError> {
        if request.mode.as_deref() == Some("url") && request.url.is_none() {
            return Err(RpcError::invalid_params("the elicitation has no `url`"));
        }
        let form = (request.mode.as_deref() != Some("url"))
            .then(|| Form::new(request.requested_schema.as_ref().unwrap_or(&Json::Null)));
        let introduce = || introduce(server, request);
        let mut unused = Vec::new();
        let result = match (self, form) {
            (Self::Person(person), form) => return Ok(person.ask(introduce, form.as_ref()).await),
            (Self::Refusal(action), _) => Ok(ElicitResult::new(action.clone())),
            (Self::Fields(_), None) => Ok(ElicitResult::new(ElicitAction::Accept)),
            (Self::Fields(words), Some(form)) => {
                unused.extend(words.iter().filter_map(|word| match word {
                    Word::Text(name, _) if form.field(name).is_none() => Some(name),
                    _ => None,
                }));
                match form.fields().is_empty() && words.iter().any(says_no) {
                    true => Ok(ElicitResult::new(ElicitAction::Decline)),
                    false => fill_in(&form, words),
                }
            }
        };
        introduce();
        for name in unused {
            note(format_args!("this form has no field `{}`", Printable::line(name)));
        }
        match &result {
            Ok(result) => note(format_args!("answered: {}", result.action.as_str())),
            Err(problem) => note(format_args!("--elicit does not fit the form: {problem}")),
        }
        result.map_err(|_| RpcError::internal("the prepared answer does not fit the form"))
    }
}

/// A form with no fields asks for a yes or a no, and whoever writes `confirm=false` does not mean yes.
fn says_no(word: &Word) -> bool {
    match word {
        Word::Text(_, text) => ["false", "no", "n"].iter().any(|no| text.eq_ignore_ascii_case(no)),
        Word::Exact(all) | Word::Stdin(all) => all.iter().any(|it| *it.1 == Json::Bool(false)),
    }
}

/// `K=V` goes only to a form that has such a field. JSON goes unchecked, since a server's author
/// needs a way to give a wrong answer.
fn fill_in(form: &Form, words: &[Word]) -> Result<ElicitResult, mcp_schema::Error> {
    let read =
        |name: &str, texts: &[&str]| form.field(name).map(|_| form.read(name, texts)).transpose();
    let mut values = arguments::join(words, read)?;
    if words.iter().all(|word| matches!(word, Word::Text(..))) {
        let left = form.fields().iter().filter(|field| values.get(&field.name).is_none());
        let defaults: Vec<_> =
            left.filter_map(|field| Some((field.name.clone(), field.default.clone()?))).collect();
        values =
            values.into_iter().map(|(name, it)| (name.into_owned(), it)).chain(defaults).collect();
        form.check(&values)?;
    }
    Ok(ElicitResult::accept(values))
}

/// Says who asks what. A URL is shown with the host that a browser would go to, and never opened.
fn introduce(server: &str, request: &ElicitRequest) {
    let message = Printable::quoted(request.message.trim());
    note(format_args!("{} asks: {message}", Printable::line(server)));
    if let Some(url) = request.url.as_ref().filter(|_| request.mode.as_deref() == Some("url")) {
        let parsed = Url::parse(url).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let place = match parsed.as_ref().and_then(Url::host_str) {
            Some(host) if host.contains("xn--") => {
                format!("on {host}, which may imitate another name")
            }
            Some(host) => format!("on {host}"),
            None => "which is not that of a web page".into(),
        };
        note(format_args!("it wants you to visit this URL, {place}:\n{}", Printable::line(url)));
    }
}

/// Shows what an error says that the server needs first: a client that can be asked, or the visits to
/// URLs for which a server of 2025-11-25 asks before a call.
pub(crate) fn show_needs(error: &Error) {
    let needed = error.rpc().and_then(|it| it.data.as_ref()).map(|it| &it["requiredCapabilities"]);
    for (capability, flag) in [("elicitation", "--elicit"), ("roots", "--root")] {
        if needed.is_some_and(|it| !it[capability].is_null()) {
            note(format_args!("the server has a question; answer it with {flag}"));
        }
    }
    let refusal = error.rpc().filter(|it| it.code == ErrorCode::URL_ELICITATION_REQUIRED);
    let visits = refusal.and_then(|it| it.data.as_ref()?["elicitations"].as_array());
    for request in
        visits.unwrap_or_default().iter().flat_map(|it| ElicitRequest::try_from(it.clone()))
    {
        introduce("the server", &request);
    }
}

/// The name by which the user knows a server: its URL's host, or its program. What it says of
/// itself could be a lie.
pub(crate) fn name_of(server: &Direct) -> String {
    let url = server.remote.url.as_ref().and_then(|url| Url::parse(url).ok());
    let host = url.as_ref().and_then(Url::host_str).map(String::from);
    let program = || Some(server.command.first()?.to_string_lossy().into_owned());
    host.or_else(program).unwrap_or_else(|| "the server".into())
}
