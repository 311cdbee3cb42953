"""`verify`, `diff` and `sbom`: what can be done with a manifest."""
import hashlib
import json
import os
import shutil

import jsonschema
import pytest

from harness.paths import shared
from harness.project import KERNEL, commit, read_json, write_files


def test_the_manifest_and_the_source_are_all_that_verify_needs(project, tmp):
    app = project(cuda="12.6", project={"source": "src"}, files={"src/a.cu": KERNEL},
                  env={"FLAG": "-lineinfo"}, build={"build": "nvcc $FLAG -c -o /out/a.o a.cu"})
    app.run()
    shutil.copy(app.cell / "manifest.json", tmp)
    shutil.move(app.dir / "src", tmp / "moved")
    shutil.rmtree(app.dir)
    app.dir.mkdir()
    said = app.cudabox("verify", tmp / "manifest.json", "--source", tmp / "moved").stderr
    assert "identical" in said and not list(app.dir.iterdir())


def test_another_source_is_told_apart(project):
    app = project(build="cp a /out", files={"a": "1"})
    app.run()
    write_files(app.dir, {"a": "2"})
    answer = app.json("verify", app.cell, status=1)
    assert answer["verdict"] == "source differs"
    assert [difference["name"] for difference in answer["differences"]] == ["a"]


@pytest.mark.parametrize("build, verdict", [("echo >/out/a", "identical"),
                                            ("echo $JOBS >/out/a", "layers differ")])
def test_other_layers_matter_only_if_the_outputs_differ(project, build, verdict):
    app = project(build=build)
    app.run()
    manifest = app.manifest
    manifest["layers"]["compiler"] = "0" * 64
    (app.cell / "manifest.json").write_text(json.dumps(manifest))
    answer = app.json("verify", app.cell, status=0 if verdict == "identical" else 1)
    assert answer["verdict"] == verdict and answer["differences"][0]["name"] == "compiler"


@pytest.mark.parametrize("change", [
    lambda out: write_files(out, {"a": "other"}), lambda out: (out / "a").unlink(),
    lambda out: (out / "a").chmod(0o755), lambda out: write_files(out, {"a.so": ""})],
    ids=["changed", "lost", "mode", "added"])
def test_the_outputs_beside_the_manifest_are_checked_too(project, change):
    app = project(build="echo >/out/a")
    app.run()
    assert app.json("verify", app.cell)["outputs"] == str(app.out)
    change(app.out)
    answer = app.json("verify", app.cell, status=1)
    assert answer["verdict"] == "outputs changed" and answer["differences"][0]["name"][0] == "a"


def test_what_verify_kept_goes_once_it_is_no_longer_true(project):
    app = project(build="echo $JOBS >/out/a")
    app.run("-j1")
    app.cudabox("verify", app.cell, "-j2", status=1)
    assert list(app.dir.glob("cudabox-out/verify-*/rebuilt/a"))
    app.cudabox("verify", app.cell, "-j1")
    assert not list(app.dir.glob("cudabox-out/verify-*"))


def test_a_manifest_of_format_1_is_verified_by_its_own_rules(project):
    app = project(project={"git": "yes"}, test="true", build="""
        cp recipe.ini caf* /out; ls build >/out/list || true
        git rev-parse --abbrev-ref HEAD >/out/branch""")
    files = {os.fsdecode(b"caf\xe9"): "", "CMakeLists.txt": "", "build/CMakeCache.txt": ""}
    head = commit(app.dir, files)
    app.run()

    def sha256(*fields):
        return hashlib.sha256("".join(fields).encode()).hexdigest()

    def output(text):
        return {"sha256": sha256(text), "size": len(text), "executable": False}
    recipe, branch = app.recipe.read_text(), "refs/heads/main"
    source = {".git": f"git {head} " + sha256(f"ref: {branch}\0{head} {branch}\0"),
              "CMakeLists.txt": sha256(), "build/CMakeCache.txt": sha256(), "caf\\xe9": sha256(),
              "recipe.ini": sha256(recipe)}
    old = {**app.manifest, "format": 1,
           "source": {"entries": 5, "sha256": sha256(*(f"{k}\0{v}\0" for k, v in source.items()))},
           "outputs": {"recipe.ini": output(recipe), "caf\\xe9": output(""),
                       "list": output("CMakeCache.txt\n"), "branch": output("main\n")}}
    write_files(app.dir, {"cudabox-out/old.json": json.dumps(old)})
    assert app.json("verify", "cudabox-out/old.json")["verdict"] == "identical"


def test_a_differing_output_is_named_down_to_its_section_and_both_are_kept(project):
    app = project(build="""
        echo 'int steady;' >steady.c
        echo "const char id[] = \\"$(cat /proc/sys/kernel/random/uuid)\\";" >random.c
        gcc -c steady.c random.c; ar rc /out/lib.a steady.o random.o; cp steady.o /out""")
    app.run()
    said = app.cudabox("verify", app.cell, status=1).stderr
    assert "lib.a: member random.o, section .rodata" in said and "steady" not in said
    kept = app.dir / "cudabox-out/verify-gcc13-glibc2.28"
    assert "diffoscope" in said
    assert (app.out / "lib.a").read_bytes() == (kept / "recorded/lib.a").read_bytes() \
        != (kept / "rebuilt/lib.a").read_bytes()


def test_verify_varies_the_jobs_and_uses_no_cache(project):
    app = project(build={"cache": "yes", "build": "echo $JOBS >/out/jobs; "
                         "touch /var/cache/cudabox/x || echo none >/out/cache"})
    app.run()
    names = [difference["name"] for difference in
             app.json("verify", app.cell, status=1)["differences"]]
    assert names == ["cache", "jobs"]


@pytest.mark.parametrize("command", ["verify", "sbom", "diff"])
@pytest.mark.parametrize("change, message", [
    ({"format": 99}, "newer"), ({"cudabox": "run"}, "manifest"), ({"pins": 1}, "damaged")])
def test_a_manifest_that_cannot_be_understood_is_refused(project, command, change, message):
    app = project()
    app.run()
    write_files(app.dir, {"m.json": json.dumps({**app.manifest, **change})})
    arguments = ["m.json"] * (2 if command == "diff" else 1)
    assert message in app.cudabox(command, *arguments, status=2).stderr


def test_diff_says_what_changed(project, site, tmp):
    site.add_mock_toolkit("12.6.1", "12.6.68")
    app = project(cuda="12.6", nvidia=site, env={"MODE": "old"}, files={"a": "1", "b": ""},
                  build="cp a /out")
    app.run()
    shutil.copytree(app.cell, tmp / "then")
    shutil.copy(app.lock, tmp / "then.lock")
    assert app.cudabox("diff", tmp / "then", app.cell).stdout == "no differences\n"

    site.add_mock_toolkit("12.6.3", "12.6.85")
    app.edit("old", "new"), app.edit("cp a", "cp -v a"), app.edit("12.6", "12.6.3")
    write_files(app.dir, {"a": "22"})
    app.run()
    text = app.cudabox("diff", tmp / "then", app.cell, status=1).stdout
    for line in ("~ [build] build: cp a /out -> cp -v a /out", "~ MODE: old -> new",
                 "~ cuda_nvcc (cuda 12.6): 12.6.68 -> 12.6.85", "source\n  ~ a: ",
                 "outputs\n  ~ a: "):
        assert line in text
    assert "12.6.68 -> 12.6.85" in app.cudabox("diff", tmp / "then.lock", app.lock, status=1).stdout
    assert "two of a kind" in app.cudabox("diff", app.lock, app.cell, status=2).stderr


@pytest.fixture
def built(project):
    app = project(cuda="12.6", files={"a.cu": KERNEL}, build="nvcc -c -o /out/a.o a.cu")
    app.run()
    app.archives = {pin["sha256"]: pin for pins in app.manifest["pins"].values()
                    for pin in pins["archives"]}
    return app


def test_the_sbom_has_every_archives_hash_and_licence(built):
    components = built.json("sbom", built.cell)["components"]
    assert sorted(component["hashes"][0]["content"] for component in components) == \
        sorted(built.archives)
    for component in components:
        [licence] = component["licenses"][0]["license"].values()
        assert licence == built.archives[component["hashes"][0]["content"]]["license"]


def test_the_sbom_is_valid_cyclonedx(built):
    folder = shared("schemas")
    schema = read_json(folder / "bom-1.6.schema.json")
    beside = {f"http://cyclonedx.org/schema/{path.name}": read_json(path)
              for path in folder.glob("*.json")}
    resolver = jsonschema.RefResolver.from_schema(schema, store=beside)
    sbom = built.json("sbom", built.cell)
    assert not list(jsonschema.Draft7Validator(schema, resolver=resolver).iter_errors(sbom))
    assert sbom["specVersion"] == "1.6"


def test_the_provenance_is_about_the_outputs(built):
    statement = built.json("sbom", "--slsa", built.cell)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"] == [
        {"name": "a.o", "digest": {"sha256": built.manifest["outputs"]["a.o"]["sha256"]}}]
    used = statement["predicate"]["buildDefinition"]["resolvedDependencies"]
    assert set(built.archives) < {item["digest"]["sha256"] for item in used}
