"""Drafts an import block, and a resource that a person would accept, for what is unmanaged."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from undrift.drift.compare import Comparison
from undrift.drift.describe import compact
from undrift.drift.plan import Plan, Resource
from undrift.drift.verdicts import normaliser
from undrift.edit import members
from undrift.edit.generated import Generated
from undrift.edit.splices import File, statements
from undrift.engine import EngineError, Engines, Session
from undrift.hcl.write import Expr
from undrift.model.report import Finding
from undrift.model.stack import Stack
from undrift.workflows.drafts import Draft, stack_code
from undrift.workflows.observe import Observation, from_planned
from undrift.workflows.project import Project
from undrift.workflows.revert import Refusal

_ROUNDS = 6
_TRIAL, _GENERATED = "undrift_import.tf", "undrift_generated.tf"
_NAMED_BY_ID = re.compile(r"role|user|group|bucket|cluster|.*_name")


async def draft_import(project: Project, engines: Engines, stack: Stack, finding: Finding) -> Draft:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", finding.type):
        raise Refusal(
            f"undrift does not know the Terraform type for {finding.type}",
            next_step=f"Name it: undrift adopt TYPE.{finding.cloud_id} --stack {stack.name}",
        )
    id = finding.cloud_id or ""
    placeholder = {f"{stack.path}/{_TRIAL}": f'resource "{finding.type}" "undrift" {{}}\n'.encode()}
    async with engines.open(stack, files=placeholder) as session:
        code = stack_code(stack, session)
        taken = {
            key[2] for key in code.root.merged.declarations if key[:2] == ("resource", finding.type)
        }
        generated = await _generate(session, finding.type, f"{finding.type}.undrift", id)
        label = (generated.chosen.get("tags") or {}).get("Name") or generated.chosen.get("name")
        address = f"{finding.type}.{members.free_name(label or re.split('[:/]', id)[-1], taken)}"
        seen, ignored = await _narrow(project, session, stack, generated, address, id)
        values = _with_references(generated.chosen, seen.plan, address)
        text = _text(address, values, ignored, id)
        files = [
            f for f in code.root.files.values() if not f.json and "override" not in f.path.name
        ]
        home = next((f for f in files if f.path.stem == "main"), None) or _own_file(
            code.root_folder, code.repository
        )
        splice = members.beside(home, len(home.data), text if home.data else text.lstrip("\n"))
        note = f"{', '.join(ignored)}: masked, so left to the cloud" if ignored else ""
        return Draft(finding, stack, [], [[splice]], session.workdir.engine.program, note)


def _own_file(folder: Path, repository: Path) -> File:
    path = folder / "adopted.tf"
    inside = path.is_relative_to(repository)
    label = path.relative_to(repository).as_posix() if inside else path.name
    return File(path, label, path.read_bytes() if path.exists() else b"", downloaded=not inside)


def _text(address: str, values: dict[str, Any], ignored: list[str], id: str) -> str:
    type_name, name = address.split(".")
    if ignored:
        values = values | {"lifecycle": [{"ignore_changes": [*map(Expr, ignored)]}]}
    return (
        f'\nresource "{type_name}" "{name}" {{\n{statements(values, "  ")}}}\n'
        + members.import_block(address, id)
    )


async def _generate(session: Session, type_name: str, address: str, id: str) -> Generated:
    """The engine's own rendering holds every value that can be set, and often does not plan."""
    folder = session.workdir.folder
    schemas = json.loads(await session.run("providers", "schema", "-json"))["provider_schemas"]
    found = [
        s["resource_schemas"][type_name]
        for s in schemas.values()
        if type_name in s.get("resource_schemas", ())
    ]
    if not found:
        raise Refusal(f"no provider of this stack has the type {type_name}")
    (folder / _TRIAL).write_text(members.import_block(address, id), encoding="utf-8")
    flags = (
        "-input=false",
        "-lock=false",
        f"-target={address}",
        f"-generate-config-out={_GENERATED}",
    )
    try:
        await session.run("plan", "-json", *flags, *session.workdir.plan_flags)
    except EngineError:
        if not (folder / _GENERATED).exists():
            raise
    data = (folder / _GENERATED).read_bytes()
    (folder / _GENERATED).unlink()
    return Generated(data, found[0]["block"])


async def _narrow(
    project: Project, session: Session, stack: Stack, generated: Generated, address: str, id: str
) -> tuple[Observation, list[str]]:
    """No schema names the defaults, so start small and add what a plan would otherwise change."""
    ignored: list[str] = []
    failure = "a plan would still change it"
    for _ in range(_ROUNDS):
        text = _text(address, generated.chosen, ignored, id)
        (session.workdir.folder / _TRIAL).write_text(text, encoding="utf-8")
        try:
            seen = from_planned(project, stack, await session.plan())
        except EngineError as error:
            if not generated.add(re.findall(r"\w+", error.problem.detail or ""), first_only=True):
                failure = (
                    f"the provider wants a value that cannot be written ({error.problem.what})"
                )
                break
            continue
        resource = seen.plan.resources[address]
        differing = _differing(seen, resource)
        secret = [
            n
            for n in (*generated.chosen, *differing)
            if _masked(seen, resource, n) and n not in ignored
        ]
        if not (secret or differing):
            return seen, ignored
        ignored += dict.fromkeys(secret)
        generated.drop(secret)
        if not (generated.add(name for name in differing if name not in ignored) or secret):
            failure = f"a plan would still change {', '.join(differing)}"
            break
    raise Refusal(f"no resource could be written for it: {failure}", next_step="Import it by hand.")


def _differing(seen: Observation, resource: Resource) -> list[str]:
    if resource.action == "no-op":
        return []
    compare = Comparison(normaliser(seen.knowledge, resource.type), {})
    found = compare.values((), resource.declared, resource.live, resource.live)
    names = [str(d.steps[0]) for d in found if d.relation == "unapplied"]
    return list(dict.fromkeys([*names, *(str(path[0]) for path in resource.replace_paths)]))


def _masked(seen: Observation, resource: Resource, name: str) -> bool:
    value = compact((resource.live or {}).get(name))
    return bool(seen.secrets.masked(resource, (name,), value) != value)


def _with_references(values: dict[str, Any], plan: Plan, own: str) -> dict[str, Any]:
    """In place of the ids of what the root module manages."""
    known: dict[str, list[Expr]] = {}
    for name, item in plan.resources.items():
        if name != own and not item.address.modules and item.live and item.action == "no-op":
            for attribute in ("arn", "id")[: 1 + (item.live.get("id") != item.live.get("arn"))]:
                with suppress(KeyError):
                    known.setdefault(str(item.live[attribute]), []).append(
                        Expr(f"{name}.{attribute}")
                    )

    def referring(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: item if name == "tags" else referring(key, item) for key, item in value.items()
            }
        if isinstance(value, list):
            return [referring(name, item) for item in value]
        # An id that is a plain word could be anything, unless the argument asks for one.
        telling = re.search(r"^arn:|-[0-9a-f]{8}|^/subscriptions/|^projects/", str(value))
        if isinstance(value, str) and value in known and (telling or _NAMED_BY_ID.fullmatch(name)):
            return min(known[value], key=lambda reference: len(reference.text.partition(".")[0]))
        return value

    return {name: referring(name, value) for name, value in values.items()}
