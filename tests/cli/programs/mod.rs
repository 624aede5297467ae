//! Searches over a user's own program, which here is a shell script.

mod allowing;
mod results;
mod stopping;

use std::fs;

use crate::harness::*;

const ALLOW: &str = r#"--allow ["sh","p.sh"]"#;

/// A search of `population` trials. Each runs `script`, with its one setting in `$n`.
fn spec(population: usize, more: &str) -> String {
    format!(
        "name = 's'
        search = {{ population = {population}, generations = 1 }}
        [program]
        command = ['sh', 'p.sh']
        params.n = [1, 1000000]
        {more}"
    )
}

fn with_script(site: Site, script: &str) -> Site {
    fs::write(site.path("p.sh"), format!("n=$(tr -dc 0-9)\n{script}")).unwrap();
    site
}

fn site(population: usize, more: &str, script: &str) -> Site {
    with_script(Site::sqlite(&spec(population, more)), script)
}

fn lines(site: &Site, file: &str) -> Vec<String> {
    fs::read_to_string(site.path(file)).unwrap_or_default().lines().map(String::from).collect()
}
