//! Nothing that is hidden from a caller can be listed, called, completed or heard of.
//!
//! Three servers are mounted in a chain, each with a rule of its own for each of two callers. Each
//! caller also has a twin of the chain that was never given what is hidden from it, and must get the
//! same messages from both.

use mcp_driver::{
    Call, Json, Object, RpcError, Server, ServerBuilder, SkillFiles, method, types::*,
};
use mcp_testkit::{Campaign, VirtualRuntime, reach};

use crate::raw::Raw;

const CALLERS: [&str; 2] = ["ann", "bob"];
/// Each server has these many names, and each name can be a tool, a prompt, a resource, a template
/// and a skill.
const NAMES: usize = 3;

/// A name, such as `s1n2`, which is the third one of the second server.
#[derive(Clone, Copy)]
struct Name {
    server: usize,
    number: usize,
}

impl Name {
    fn all() -> impl Iterator<Item = Self> {
        (0..3 * NAMES).map(|at| Self { server: at / NAMES, number: at % NAMES })
    }

    fn text(self) -> String {
        format!("s{}n{}", self.server, self.number)
    }

    fn uri(self) -> String {
        format!("fixed://{}", self.text())
    }

    fn template(self) -> String {
        format!("family://{}/{{id}}", self.text())
    }

    fn member(self) -> String {
        self.template().replace("{id}", "7")
    }

    fn in_skill(self, path: &str) -> String {
        format!("skill://{}{path}", self.text())
    }
}

/// What serves the methods of the Skills extension.
#[derive(Clone, Copy, PartialEq)]
enum Skills {
    Nothing,
    /// Each server has skills that were added to it.
    Added,
    /// The third server has handlers, which refuse what is unknown in their own ways.
    Handlers,
}

/// For each server and each caller, a bit for each name that is hidden.
#[derive(Clone, Copy)]
struct Rules([[u16; 2]; 3]);

impl Rules {
    fn hides(self, server: usize, caller: usize, name: Name) -> bool {
        self.0[server][caller] >> (name.server * NAMES + name.number) & 1 == 1
    }

    fn hides_anywhere(self, caller: usize, name: Name) -> bool {
        (0..=name.server).any(|server| self.hides(server, caller, name))
    }
}

struct Chain {
    servers: [Server; 3],
    /// Those of the second server in the first, and of the third in the second.
    prefixes: [&'static str; 2],
    skills: Skills,
}

impl Chain {
    fn new(
        prefixes: [&'static str; 2],
        skills: Skills,
        rule: impl Fn(usize, ServerBuilder) -> ServerBuilder,
    ) -> Self {
        let changing = || Feature::new().list_changed(true);
        let servers = [0, 1, 2].map(|at| {
            let offers = ServerCapabilities::new().tools(changing()).prompts(changing());
            let settings = Server::builder(Implementation::new("link")).page_size(2);
            let settings = settings.capabilities(offers.resources(changing().subscribe(true)));
            let server = rule(at, settings.cache_scope(CacheScope::Public)).build();
            server
                .completions(|cx: Call, _: CompletionRequest| async move { Ok(vec![served(&cx)]) });
            (skills == Skills::Added).then(|| server.offer_skills());
            server
        });
        let chain = Self { servers, prefixes, skills };
        (0..2).for_each(|at| chain.mount(at, true));
        chain
    }

    fn mount(&self, at: usize, is_mounted: bool) {
        self.servers[at].unmount(self.prefixes[at]);
        if is_mounted {
            self.servers[at].mount(self.prefixes[at], &self.servers[at + 1]).unwrap();
        }
    }

    fn generate_skills(&self, names: impl Iterator<Item = Name>) {
        let uris: Vec<_> =
            names.filter(|it| it.server == 2).map(|it| it.in_skill("/SKILL.md")).collect();
        let entry = |uri: &String| Skill::new(uri, Object::new(), SkillResources::Dynamic);
        for method in [method::LIST_SKILLS, method::GET_SKILL, method::READ_DIRECTORY] {
            let uris = uris.clone();
            self.servers[2].method(method, move |_: Call, params: Object| {
                let found = uris
                    .iter()
                    .find(|it| params["uri"].as_str().is_some_and(|uri| it.starts_with(uri)));
                std::future::ready(match (method, found) {
                    (method::LIST_SKILLS, _) => Ok(Object::from(
                        SkillList::new().skills(uris.iter().map(entry).collect::<Vec<_>>()),
                    )),
                    (method::GET_SKILL, Some(uri)) => Ok(SkillResult::new(entry(uri)).into()),
                    (method::GET_SKILL, None) => {
                        Err(RpcError::internal("never heard of it").into())
                    }
                    (_, Some(uri)) => {
                        Ok(ResourceList::new().resources(vec![Resource::new(uri, "")]).into())
                    }
                    (_, None) => Err(mcp_driver::Stop::error("no such folder")),
                })
            });
        }
    }

    fn edit(&self, name: Name, how: u8) {
        let (server, text) = (&self.servers[name.server], name.text());
        let answer = |cx: Call, _: Object| async move { Ok(served(&cx)) };
        let read = |cx: Call, (): ()| async move { Ok(served(&cx)) };
        match how % 18 {
            0 | 1 => _ = server.raw_tool(&*text, answer),
            2 | 3 => _ = server.prompt(&*text, answer),
            4 | 5 => _ = server.resource(Resource::new(name.uri(), text), read),
            6 | 7 => {
                _ = server.resource_template(ResourceTemplate::new(name.template(), text), answer)
            }
            8 => _ = server.remove_tool(&text),
            9 => _ = server.remove_prompt(&text),
            10 => _ = server.remove_resource(&name.uri()),
            11 => _ = server.remove_resource(&name.template()),
            12 => server.announce(Change::Resource(name.uri())),
            13 => server.announce(Change::Resource(name.member())),
            _ if self.skills != Skills::Added => {}
            14 | 15 => {
                let skill = SkillFiles::new(format!("---\nname: {text}\ndescription: d\n---\n"));
                server.skill(skill.file("notes/a.md", "a note")).unwrap();
            }
            16 => _ = server.remove_skill(&name.in_skill("/SKILL.md")),
            _ => server.announce(Change::Resource(name.in_skill("/notes/a.md"))),
        }
    }

    /// A request about a name, as the first server knows it.
    fn request(&self, name: Name, how: u8, is_modern: bool) -> (&'static str, Object) {
        let prefixes = self.prefixes[..name.server].iter().filter(|it| !it.is_empty());
        let full: String = prefixes.map(|it| format!("{it}__")).chain([name.text()]).collect();
        let uris = [name.uri(), name.member(), name.in_skill("/notes/a.md")];
        let uri = uris[usize::from(how / 16 % 3)].clone();
        let one = |key: &'static str, value: Json| Object::new().with(key, value);
        let complete = |target: Object| {
            let argument = Object::new().with("name", "id").with("value", "");
            (method::COMPLETE, one("ref", target.into()).with("argument", argument))
        };
        match how % 11 {
            0 => (method::CALL_TOOL, one("name", full.into())),
            1 => (method::GET_PROMPT, one("name", full.into())),
            2 => (method::READ_RESOURCE, one("uri", uri.into())),
            3 => complete(one("name", full.into()).with("type", "ref/prompt")),
            4 => complete(one("uri", name.template().into()).with("type", "ref/resource")),
            5 => (method::READ_RESOURCE, one("uri", name.member().replace("/s", "/%73").into())),
            6 => (method::GET_SKILL, one("uri", name.in_skill("/SKILL.md").into())),
            7 => (method::READ_DIRECTORY, one("uri", name.in_skill("").into())),
            8 => (method::READ_DIRECTORY, one("uri", name.in_skill("/notes").into())),
            _ if is_modern => {
                let wanted = one("resourceSubscriptions", Json::from_iter(uris));
                (method::LISTEN, one("notifications", wanted.into()))
            }
            _ => (method::SUBSCRIBE, one("uri", uri.into())),
        }
    }
}

fn served(cx: &Call) -> String {
    format!("served {}", cx.request().name().unwrap())
}

/// Sends a request to the chain and to the twin, and gives what both have sent since the last.
fn compare([real, twin]: &mut [Raw<'_>; 2], request: Option<(&str, Object)>) -> Vec<Json> {
    if let Some((method, params)) = request {
        real.send(method, params.clone());
        twin.send(method, params);
    }
    let got = real.receive();
    assert_eq!(got, twin.receive());
    for message in &got {
        assert!(message["result"]["cacheScope"] != "public", "a shared cache may keep {message}");
        reach(message["method"].as_str().unwrap_or_default());
        let text = message["result"].to_string();
        for (sign, state) in [
            ("served s2", "the third server serves"),
            ("nextCursor", "a list has pages"),
            ("sha256:", "an added skill is shown"),
            ("dynamic", "a generated skill is shown"),
        ] {
            text.contains(sign).then(|| reach(state));
        }
    }
    got
}

fn check(script: &[u8]) {
    let mut bytes = script.iter().copied();
    let mut byte = || bytes.next().unwrap_or(0);
    // A quarter of the bits are set.
    let mut mask = || u16::from_le_bytes([byte() & byte(), byte() & byte()]);
    let rules = Rules([(); 3].map(|()| [mask(), mask()]));
    let choice = byte();
    let prefixes = [["a", "b"], ["", "b"], ["z", ""], ["", ""]][usize::from(choice % 4)];
    let is_modern = [choice & 4 != 0, choice & 8 != 0];
    let skills = [Skills::Added, Skills::Handlers, Skills::Nothing][usize::from(choice / 16 % 3)];

    let runtime = VirtualRuntime::new();
    let real = Chain::new(prefixes, skills, |at, settings| {
        settings.visible(move |caller, item| {
            let caller = CALLERS.iter().position(|it| caller.principal() == Some(it)).unwrap();
            // The other files of an added skill must follow its `SKILL.md`.
            item.name().ends_with("/notes/a.md")
                || !Name::all()
                    .any(|it| rules.hides(at, caller, it) && item.name().contains(&it.text()))
        })
    });
    let twins =
        [(); 2].map(|()| Chain::new(prefixes, skills, |_, settings| settings.visible(|_, _| true)));
    if skills == Skills::Handlers {
        real.generate_skills(Name::all());
        for (caller, twin) in twins.iter().enumerate() {
            twin.generate_skills(Name::all().filter(|it| !rules.hides_anywhere(caller, *it)));
        }
    }
    let edit = |name: Name, how: u8| {
        real.edit(name, how);
        for caller in (0..2).filter(|caller| !rules.hides_anywhere(*caller, name)) {
            twins[caller].edit(name, how);
        }
    };
    Name::all().for_each(|name| [0, 2, 4, 6, 14].into_iter().for_each(|how| edit(name, how)));
    let mut clients = [0, 1].map(|caller| {
        [&real, &twins[caller]].map(|chain| {
            let mut client =
                Raw::open(&runtime, &chain.servers[0], CALLERS[caller], is_modern[caller]);
            client.greet();
            client
        })
    });

    for [what, which, how] in bytes.collect::<Vec<_>>().as_chunks().0.iter().copied() {
        let name = Name::all().nth(usize::from(which) % (3 * NAMES)).unwrap();
        clients.iter_mut().for_each(|pair| drop(compare(pair, None)));
        match what % 16 {
            0..4 => edit(name, how),
            4..6 => edit(name, [12, 13, 17][usize::from(how % 3)]),
            6 => [&real, &twins[0], &twins[1]]
                .iter()
                .for_each(|it| it.mount(usize::from(which % 2), how % 4 > 0)),
            7 | 8 => {
                let lists = [
                    method::LIST_TOOLS,
                    method::LIST_PROMPTS,
                    method::LIST_RESOURCES,
                    method::LIST_RESOURCE_TEMPLATES,
                    method::LIST_SKILLS,
                ];
                for (caller, pair) in clients.iter_mut().enumerate() {
                    let mut params = Some(Object::new());
                    while let Some(asked) = params {
                        let page =
                            compare(pair, Some((lists[usize::from(how % 5)], asked))).remove(0);
                        let mut hidden = Name::all().filter(|it| rules.hides_anywhere(caller, *it));
                        assert!(!hidden.any(|it| page.to_string().contains(&it.text())), "{page}");
                        params = page["result"]["nextCursor"]
                            .as_str()
                            .map(|it| Object::new().with("cursor", it));
                    }
                }
            }
            _ => {
                for (caller, pair) in clients.iter_mut().enumerate() {
                    let got = compare(pair, Some(real.request(name, how, is_modern[caller])));
                    if rules.hides_anywhere(caller, name) {
                        reach("something hidden is asked for");
                        assert!(!got[0].to_string().contains("served"), "{}", got[0]);
                    }
                }
            }
        }
    }
    clients.iter_mut().for_each(|pair| drop(compare(pair, None)));
}

#[test]
fn a_caller_cannot_tell_what_is_hidden_from_what_does_not_exist() {
    let campaign = Campaign::new().cases(150).reaching([
        "something hidden is asked for",
        "the third server serves",
        "a list has pages",
        "an added skill is shown",
        "a generated skill is shown",
        "notifications/tools/list_changed",
        "notifications/prompts/list_changed",
        "notifications/resources/list_changed",
        "notifications/resources/updated",
    ]);
    campaign
        .run(|script| {
            check(script);
            Ok(())
        })
        .unwrap();
}

#[test]
fn a_skill_whose_skill_md_is_hidden_comes_and_goes_unheard() {
    let (runtime, inner) = (VirtualRuntime::new(), Server::new("inner", "1"));
    let outer = Server::builder(Implementation::new("outer"));
    let outer = outer.visible(|_, item| item.name() != "skill://secret/SKILL.md").build();
    let mut client = Raw::open(&runtime, outer.offer_skills(), "ann", true);
    client.greet();
    client.receive();
    for (name, notices) in [("secret", 0), ("open", 1)] {
        let skill =
            SkillFiles::new(format!("---\nname: {name}\ndescription: d\n---\n")).file("a.md", "");
        let uri = format!("skill://{name}/SKILL.md");
        inner.skill(skill.clone()).unwrap();
        let steps: [&dyn Fn(); 5] = [
            &|| _ = outer.mount("", &inner).unwrap(),
            &|| assert!(inner.remove_skill(&uri)),
            &|| _ = inner.skill(skill.clone()).unwrap(),
            &|| _ = inner.skill(skill.clone()).unwrap(),
            &|| assert!(outer.unmount("")),
        ];
        for (number, step) in steps.into_iter().enumerate() {
            step();
            assert_eq!(client.receive().len(), notices, "step {number} of {name}");
        }
    }
}

#[test]
fn no_spelling_of_a_hidden_resource_reaches_a_template() {
    let (runtime, inner) = (VirtualRuntime::new(), Server::new("inner", "1"));
    let outer = Server::builder(Implementation::new("outer"));
    let outer = outer.visible(|_, item| item.definition()["name"] != "secret").build();
    let (files, uri) = (ResourceTemplate::new("file:///{+path}", "files"), "file:///pay%20roll");
    outer.resource_template(files, |_: Call, path: String| async { Ok(path) }).unwrap();
    inner.resource(Resource::new(uri, "secret"), |_: Call, ()| async { Ok("") });
    outer.mount("", &inner).unwrap();
    let mut client = Raw::open(&runtime, &outer, "ann", true);
    let mut can_read = |uri| {
        client.request(method::READ_RESOURCE, Object::new().with("uri", uri))["error"].is_null()
    };
    assert!(!can_read(uri) && !can_read("file:///pay%20rol%6C") && can_read("file:///pay%20day"));
    inner.remove_resource(uri);
    assert!(can_read("file:///pay%20rol%6C"));
}
