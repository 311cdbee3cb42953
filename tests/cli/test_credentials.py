"""A credential in a URL serves its download, and gets nowhere else."""
import base64
import json
import os
import re

import pytest

from harness.archives import tar
from harness.project import write_files

MARK = "hunter2"
PASSWORDS = [MARK, f"a/{MARK}", f"12/{MARK}#?", f"{MARK}@x y'z", f"%40{MARK}"]


def assert_nowhere(app, *texts):
    for path in app.dir.rglob("*"):
        if path.is_file() and path != app.recipe and ".git" not in path.parts:
            assert MARK.encode() not in path.read_bytes(), path
    assert MARK not in "".join(texts)


@pytest.mark.parametrize("password", PASSWORDS)
def test_a_sources_password_is_sent_whatever_its_characters(project, serve, tmp, password):
    write_files(tmp / "served", {"a.tar": tar({"top/a": os.urandom(8)})})
    server = serve(tmp / "served")
    url = server.url.replace("//", f"//me:{password}@")
    app = project(extra=f"[fetch dep]\nsource = {url}/a.tar\n", build="cp -r ../dep /out")
    said = app.run()
    login = base64.b64decode(server.asked("*a.tar")[0]["Authorization"].split()[1]).decode()
    assert login == "me:" + password.replace("%40", "@")
    app.edit("a.tar", "absent.tar")
    assert_nowhere(app, said, app.run(status=2))


def test_a_step_without_a_network_gets_none_from_a_script_or_a_variable(project):
    app = project(env={"INDEX": f"https://me:{MARK}/@index.example/simple"}, build=f"""
        env | grep // >/out/env
        echo 'https://me:{MARK}@a.example/?token={MARK}' "https://me:$TOKEN@b.example/" >/out/said
        """)
    options = ["--set", f"TOKEN={MARK}", "--set", f"https_proxy=me:{MARK}@proxy.example:80",
               "--set", f"MIRROR=https://me:{MARK}#@c.example/"]
    said = app.run("-v", *options)
    assert "taken out of the build step, $INDEX, $TOKEN, $https_proxy, $MIRROR:" in said
    assert (app.out / "said").read_text() == "https://a.example/?token= https://me:@b.example/\n"
    assert "INDEX=https://index.example/simple\n" in (app.out / "env").read_text()
    assert_nowhere(app, said, app.cudabox("sbom", "--slsa", app.cell).stdout,
                   app.cudabox("plan", "--json", *options).stdout, app.shell("env", *options))
    assert app.json("verify", app.cell)["verdict"] == "identical"


def test_a_step_with_a_network_gets_them_and_its_log_does_not(project, serve, tmp):
    server = serve(tmp)
    app = project(build={"network": "yes", "build": f"""
        ask() {{
            exec 3<>/dev/tcp/127.0.0.1/{server.server_port}
            printf 'GET /%s HTTP/1.0\\r\\n\\r\\n' "$1" >&3; cat <&3
        }}
        ask https://me:{MARK}a@a.example/; ask $INDEX
        ask https://me:$TOKEN@c.example/; ask $https_proxy
        env; echo -n ${{TOKEN:0:3}}; sleep 0.3; echo ${{TOKEN:3}}
        echo -n ${{https_proxy:7:11}} | base64; exit 1"""})
    said = app.run("-v", "--set", f"INDEX=https://me:{MARK}b@b.example/", "--set", f"TOKEN={MARK}c",
                   env={"https_proxy": f"http://me:{MARK}d@proxy.example:80"}, status=1)
    assert [path.split(MARK)[1][0] for path, _ in server.requests] == list("abcd")
    assert "https_proxy=http://***@proxy.example:80" in app.log
    assert base64.b64encode(f"me:{MARK}d".encode()).decode() not in app.log
    assert_nowhere(app, said)


@pytest.mark.parametrize("env, script, options", [
    ({"TOKEN": MARK}, "", []), ({"CI_TOKEN": "", "TOKEN": "$CI_TOKEN"}, "", ["--set", f"CI_TOKEN={MARK}"]),
    ({}, f"export TOKEN='{MARK}'", []), ({"CI": MARK}, "TOKEN=${CI}", [])],
    ids=["env", "through a variable", "script", "both"])
def test_a_variable_that_stands_for_one_is_kept_back_too(project, env, script, options):
    app = project(env=env, build={"build": "env | grep -e TOKEN -e CI >/out/env || true\n"
                                  "cp recipe.ini /deps/length /out",
                                  "prefetch": f"""set -x; {script or 'true'}
        url="https://me:$TOKEN@a.example/"; echo ${{#url}} >/deps/length"""})
    assert_nowhere(app, app.run(*options))
    assert (app.out / "length").read_text() == "29\n"
    assert app.json("verify", app.cell)["verdict"] == "identical"


@pytest.mark.parametrize("step, script", [
    ("prefetch", "env >/deps/a"), ("build", "echo password ${https_proxy:10:7} >/out/a"),
    ("prefetch", "ln -s $https_proxy /deps/a")])
def test_a_step_that_would_pass_one_on_fails(project, step, script):
    app = project(build={"network": "yes", "build": "true", step: script})
    said = app.run(env={"https_proxy": f"http://me:{MARK}@proxy.example:80"}, status=1)
    assert "/a holds the password or token of a URL" in said
    assert_nowhere(app, said)


@pytest.mark.parametrize("line", [
    f"https://me:{MARK}/@a.example/", f"[host]\nglibc = https://me:{MARK}@a.example/",
    f"[env]\nA = 1\n  B = https://me:{MARK}@a.example/", f"[https://me:{MARK}@a.example/]"])
def test_a_complaint_about_the_recipe_has_none(project, line):
    said = project(extra=line + "\n", seed=False).run(status=2)
    assert "recipe.ini:" in said and MARK not in said


def test_those_that_an_old_manifest_holds_are_not_passed_on(project):
    app = project(project={"source": "src"}, files={"src/a": ""},
                  env={"INDEX": "https://a.example/", "TOKEN": "x"},
                  build={"prefetch": ": https://me:$TOKEN@b.example/; echo >/deps/a",
                         "build": "cp /deps/a /out"})
    app.run()
    old = json.dumps({**app.manifest, "format": 1}).replace("//a.ex", f"//me:{MARK}@a.ex")
    old = old.replace('"TOKEN=', f'"TOKEN={MARK}').replace('"TOKEN": "', f'"TOKEN": "{MARK}')
    # The key of its prefetch went by the credentials too.
    write_files(app.dir, {"old.json": re.sub(r'(prefetch; [^;]*; )\w+', r"\g<1>0", old)})
    assert MARK not in app.cudabox("sbom", "--slsa", "old.json").stdout
    assert MARK not in app.cudabox("diff", "old.json", app.cell, status=None).stdout
    assert app.json("verify", "old.json", "--source", "src")["verdict"] == "identical"


def test_a_urls_query_counts_and_its_token_does_not(project, serve, tmp):
    server = serve(tmp)
    app = project(extra=f"[fetch dep]\nsource = {server}/a.tar?versionId={MARK}1&token=1\n",
                  build="cp ../dep/a /out")
    write_files(tmp, {"a.tar": tar({"top/a": "first"})})
    app.run()
    app.edit("token=1", "token=2")
    app.run("--locked")

    write_files(tmp, {"a.tar": tar({"top/a": "second"})})
    app.edit(f"{MARK}1", f"{MARK}2")
    assert "is stale" in app.run("--locked", status=2)
    app.run()
    assert (app.out / "a").read_text() == "second"
    assert app.json("verify", app.cell)["verdict"] == "identical"
    assert_nowhere(app)


@pytest.mark.parametrize("password", [f"{MARK}#x", f"{MARK},x"])
def test_a_refused_requirement_shows_no_part_of_a_password(project, password):
    app = project(host={"pip": f"a @ http://me:{password}@127.0.0.1/a.whl"}, seed=False)
    said = app.cudabox("plan", status=2).stderr
    assert "is not a requirement" in said and MARK not in said
