//! What a second job costs after one test of a suite has failed.

use super::{Bench, Contender};
use crate::{project, tools};
use anyhow::Result;
use samrun_core::text::shell_quote;

/// 300 tests of a tenth of a second. One fails while `scratch/outage` is there.
const SUITE: &str = r#"import os, time
import pytest

@pytest.mark.parametrize("n", range(300))
def test_case(n):
    time.sleep(0.1)
    assert n != 17 or not os.path.exists("scratch/outage")
"#;

pub fn second_job(bench: &Bench) -> Result<()> {
    let repo = bench.dir.join("suite");
    project::write(&repo.join("test_all.py"), SUITE)?;
    project::write(&repo.join(".gitignore"), "scratch\n__pycache__\n")?;
    bench.output(&repo, "git init -q; git add .; git commit -qm first")?;

    let pytest = shell_quote(&tools::python()?.join("pytest").to_string_lossy());
    let job = format!("samrun exec --tests pytest --scratch scratch -- {pytest} -q 2>/dev/null");
    let clone =
        r#"cd "$BENCH"; rm -rf second; git clone -q suite second; cp -r suite/_build second"#;

    let [first, second] = bench.time([
        Contender::new("The first job, of 30 s", &repo, &format!("! {job}"))
            .after("rm -rf _build; mkdir -p scratch; touch scratch/outage"),
        Contender::new(
            "A second job after one failed test of 300",
            &bench.dir,
            &format!("cd second; {job}"),
        )
        .after(clone),
    ])?;
    bench.table.compare(&second, &first, Some(0.1));
    Ok(())
}
