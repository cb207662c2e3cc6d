//! Random schedules. Each is judged against all ten guarantees.

use mcp_testkit::{Campaign, Scenario, drill};

/// What the simulation must get to at least once, for its verdict to mean much.
const RARE_STATES: &[&str] = &[
    "a call is cancelled before it is made",
    "a cancelled call asks for a task",
    "a child outlives SIGKILL",
    "a child's stdin is closed while it has yet to read",
    "a handler has the host's roots and a sample",
    "a question is withdrawn",
    "a request is left in a pipe that nobody reads",
    "a shutdown cuts a task short",
    "a sink that lags loses bytes",
    "a subscription is renewed",
    "a task expires",
    "a task is cancelled",
    "a task is stopped on another replica than its client's",
    "a template reads a number",
    "a descendant outside the group is ended",
    "a teardown goes on without its runtime",
    "a write to the sink fails",
    "descendants are spared",
    "middleware sees a handshake",
    "middleware sees a later round",
    "middleware sees its handler dropped",
    "middleware takes a proof of a round",
    "the system refuses a thread",
    "two writers of a task collide",
];

/// The same over HTTP.
const HTTP_STATES: &[&str] = &[
    "a connection is slow to open",
    "a full disk refuses tokens",
    "a person logs in",
    "a server cannot accept a connection",
    "a server fetches its issuer's keys",
    "a token is refreshed",
    "an HTTP server times a stranger out",
    "an HTTP server turns a call away",
];

/// The same for a provider.
const PROVIDER_STATES: &[&str] = &[
    "a lazy server waits",
    "a reader of statuses skips to the present",
    "a server backs off",
    "a server finishes its calls after a reload",
    "a server starts while its abandoned process is still closing",
    "a shutdown gives up on a server",
    "an idle server is stopped",
];

#[test]
fn simulated_schedules_keep_every_guarantee() {
    let campaign = Campaign::new()
        .cases(2000)
        .reaching(RARE_STATES.iter().copied())
        .reaching(HTTP_STATES.iter().copied().filter(|_| cfg!(feature = "http")))
        .reaching(PROVIDER_STATES.iter().copied().filter(|_| cfg!(feature = "provider")));
    campaign.run(|script| Ok(Scenario::from_script(script).run()?)).unwrap();
}

#[test]
fn simulated_calls_leave_nothing_on_the_heap() {
    let measure = |work: &mut dyn FnMut()| allocation_counter::measure(work).bytes_current;
    let campaign = Campaign::new().cases(100);
    campaign.run(|script| Ok(Scenario::from_script(script).check_heap(measure)?)).unwrap();
}

#[cfg(feature = "http")]
#[test]
fn greedy_peers_stay_within_the_budget_and_starve_no_modest_one() {
    let campaign = Campaign::new().cases(12).reaching([
        "a server gives up a client that has gone without reading",
        "an HTTP/2 client that keeps its window shut is timed out",
        "greedy peers fill half of the budget",
    ]);
    campaign.run(|script| Scenario::crowded(script).check_budget(peak).map(drop)).unwrap();
}

#[cfg(feature = "http")]
#[test]
fn replicas_with_no_affinity_keep_every_guarantee_over_a_store_and_a_bus_that_fail() {
    let campaign = Campaign::new().cases(150).reaching([
        "a cancel reaches a task's handler",
        "a change is not published",
        "a replica finds its task gone",
        "a replica loses a lease",
        "a subscriber hears that its task was given up",
        "a subscriber moves to another replica",
        "a task goes on on another replica",
        "a task is given up",
        "an end meets another writer",
    ]);
    campaign.run(|script| Ok(Scenario::fleet(script).run()?)).unwrap();
}

#[cfg(feature = "http")]
#[test]
fn a_legacy_session_on_replicas_with_no_affinity_keeps_every_guarantee() {
    let campaign = Campaign::new().cases(100).reaching([
        "a call is resumed after its replica has gone",
        "a cancel reaches a legacy call's handler",
        "a session is not in the store",
        "two writers of a session collide",
    ]);
    campaign.run(|script| Ok(Scenario::legacy_fleet(script).run()?)).unwrap();
}

#[cfg(feature = "http")]
fn peak(work: &mut dyn FnMut()) -> u64 {
    allocation_counter::measure(work).bytes_max
}

#[test]
fn client_keeps_every_guarantee_against_a_hostile_server() {
    Campaign::new().cases(3000).run(|script| Ok(drill::client(script)?)).unwrap();
}

#[test]
fn server_keeps_every_guarantee_against_a_hostile_client() {
    Campaign::new().cases(1500).run(|script| Ok(drill::server(script)?)).unwrap();
}

#[test]
fn teardown_keeps_every_guarantee_for_any_facts_and_graces() {
    Campaign::new().cases(3000).run(|script| Ok(drill::teardown(script)?)).unwrap();
}
