//! Random schemas and arguments, with the crate `jsonschema` as the judge.

use std::cell::Cell;

use mcp_schema::types::{Tool, ToolResult};
use mcp_schema::{Profile, check_result};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::drawing::Dice;
use crate::{declare, parameters, resolve};

const DRAWS: usize = 8;

/// Runs `test` on random schemas. `PROPTEST_CASES` says how many.
pub(crate) fn for_schemas(
    is_plain: bool,
    test: impl Fn(&Value, &jsonschema::Validator, &mut Dice),
) {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    let seeds = Just(()).prop_perturb(|(), rng| rng).no_shrink();
    let outcome = TestRunner::new(config).run(&seeds, |rng| {
        let mut dice = Dice(rng);
        let schema = dice.schema(is_plain);
        test(&schema, &jsonschema::draft202012::new(&schema).unwrap(), &mut dice);
        Ok(())
    });
    if let Err(proptest::test_runner::TestError::Fail(reason, _)) = &outcome {
        panic!("{reason}");
    }
    assert!(outcome.is_ok());
}

/// Counts how often each of two things happened, to show that a test met both.
#[derive(Default)]
struct Tally([Cell<usize>; 2]);

impl Tally {
    fn add(&self, is_accepted: bool) {
        self.0[usize::from(is_accepted)].update(|count| count + 1);
    }

    fn assert_balanced(&self) {
        let [refused, accepted] = self.0.clone().map(Cell::into_inner);
        println!("{accepted} accepted, {refused} refused");
        assert!(accepted * 10 > refused && refused * 10 > accepted);
    }
}

#[test]
fn arguments_of_a_declaration_map_back_to_valid_ones_or_to_a_clear_error() {
    let tally = Tally::default();
    for_schemas(false, |schema, judge, dice| {
        for &profile in Profile::ALL {
            let tools = declare(profile, schema.clone());
            let declared = parameters(&tools);
            assert!(declared.is_null() || jsonschema::draft202012::meta::is_valid(&declared));
            for _ in 0..DRAWS {
                let given = dice.arguments(&declared, &declared, 12).unwrap_or(json!({}));
                let outcome = resolve(&tools, given.clone());
                let is_right = match &outcome {
                    Ok(arguments) => judge.is_valid(arguments),
                    Err(error) => [" must ", " is not allowed"].iter().any(|it| error.contains(it)),
                };
                assert!(is_right, "{profile}: {given} became {outcome:?} for {schema}");
                tally.add(outcome.is_ok());
            }
        }
    });
    tally.assert_balanced();
}

#[test]
fn arguments_of_a_declaration_that_lost_nothing_always_map_back() {
    for_schemas(true, |schema, judge, dice| {
        for &profile in Profile::ALL {
            let tools = declare(profile, schema.clone());
            let declared = parameters(&tools);
            // The dice do not know what to write in a string that holds a recursive value.
            let is_drawable = !declared.to_string().contains("JSON");
            for _ in 0..DRAWS * usize::from(is_drawable) {
                let Some(given) = dice.arguments(&declared, &declared, 12) else { continue };
                let outcome = resolve(&tools, given.clone());
                let is_valid = outcome.as_ref().is_ok_and(|arguments| judge.is_valid(arguments));
                assert!(is_valid, "{profile}: {given} became {outcome:?} for {schema}");
            }
        }
    });
}

#[test]
fn the_check_agrees_with_the_judge_and_valid_arguments_pass_unchanged() {
    let tally = Tally::default();
    for_schemas(false, |schema, judge, dice| {
        let (tools, tool) = (
            declare(Profile::OpenAi, schema.clone()),
            Tool::new("t").output_schema(schema.clone()),
        );
        let declared = parameters(&tools);
        for _ in 0..4 * DRAWS {
            let given = dice.arguments(&declared, &declared, 12).unwrap_or_else(|| dice.value(3));
            let is_valid = judge.is_valid(&given);
            let checked = check_result(&tool, &ToolResult::structured(given.clone()));
            assert_eq!(checked.is_ok(), is_valid, "{given} for {schema}: {checked:?}");
            if is_valid {
                let same = jsonschema::draft202012::new(&json!({ "const": given })).unwrap();
                let outcome = resolve(&tools, given.clone());
                assert!(
                    outcome.as_ref().is_ok_and(|it| same.is_valid(it)),
                    "{given} became {outcome:?} for {schema}"
                );
            }
            tally.add(is_valid);
        }
    });
    tally.assert_balanced();
}
