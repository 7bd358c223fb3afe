"""One stack, initialised in its shadow and ready for engine commands."""

import json
import posixpath
import re
import shutil
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from pathlib import Path

from msgspec import Struct

from undrift.engine import diagnostics, planfile
from undrift.engine.backend import backend_of
from undrift.engine.code import MANIFEST, Code
from undrift.engine.errors import EngineError
from undrift.engine.host import Host
from undrift.engine.planfile import PlanFile
from undrift.engine.providers import Providers
from undrift.engine.workdir import Workdir
from undrift.hcl.source import read_source
from undrift.hcl.write import quote
from undrift.model.source import Source

_LOCAL_STATE = ("terraform.tfstate", "terraform.tfstate.d")
_SAVED_BACKEND = ".terraform/terraform.tfstate"
_WANTS_INIT = re.compile(r"\binit\b|lock file|unavailable provider|plugin schemas", re.IGNORECASE)


class Planned(Struct, frozen=True, kw_only=True):
    json: bytes
    """The output of `show -json`. It holds secrets in clear."""
    source: Source
    engine: str
    relayed: bool
    fallback: str | None
    """Why the plain path was taken although the relay was on."""
    lineage: str | None
    serial: int | None
    seconds: float


class Session:
    def __init__(self, host: Host, workdir: Workdir) -> None:
        self.workdir = workdir
        self._host = host
        self._started = time.monotonic()
        self._workspace: dict[str, str] = {}
        (workdir.folder / ".terraform").mkdir(exist_ok=True)
        self._providers = Providers(host, workdir)
        self.code = self._read_code()

    @classmethod
    @asynccontextmanager
    async def open(
        cls, host: Host, workdir: Workdir, *, relay: bool, backend: bool = True
    ) -> AsyncIterator["Session"]:
        """Without `backend` the state is left alone, and only a saved plan can be shown."""
        session = cls(host, workdir)
        reusable = False
        try:
            await session._install_modules()
            await session._providers.provide(session.code, relay=relay)
            if backend:
                await session.connect()
            elif not session._providers.complete:
                await session.run("init", "-no-color", "-backend=false")
            yield session
            reusable = True
        finally:
            await session._providers.close(reusable=reusable)

    async def connect(self) -> None:
        """To the backend, in the stack's workspace."""
        await self._initialise()
        await self._select_workspace()

    async def run(
        self, *args: str, plan: PlanFile | None = None, rescue: Path | None = None
    ) -> bytes:
        """Run an engine command and return its output. Raises EngineError if it fails.

        A command that takes the state lock needs `rescue`: the place for state that the backend
        would not take.
        """
        workdir = self.workdir
        env = {**workdir.env, **self._workspace, **self._providers.relays.environment}
        env["PWD"] = str(workdir.folder)
        words, processes = (workdir.engine.program, *args), self._host.processes
        held = [plan.descriptor] if plan else []
        try:
            if rescue:
                finished = await processes.run_to_end(
                    *words, cwd=workdir.folder, env=env, plan=next(iter(held), None), rescue=rescue
                )
            else:
                finished = await processes.run(*words, cwd=workdir.folder, env=env, pass_fds=held)
        except OSError as error:
            raise EngineError(
                f"cannot run {workdir.engine.program}: {error.strerror}",
                next_step="Check that it is a program for this machine.",
            ) from None
        if diagnostics.failed(finished):
            command = f"{workdir.engine.name} {args[0]}"
            raise diagnostics.failure(command, finished, self._label)
        return finished.stdout

    async def workspaces(self) -> list[str]:
        listed = (await self.run("workspace", "list", "-no-color")).decode()
        return [line[2:] for line in listed.splitlines() if line.startswith(("* ", "  "))]

    async def plan(
        self,
        *,
        targets: Sequence[str] = (),
        replace: Sequence[str] = (),
        refresh_only: bool = False,
    ) -> Planned:
        """Plan without the state lock. Should the relay be to blame for a failure, go plain."""
        flags = _scope(targets, replace, refresh_only)
        relays = self._providers.relays
        initialised = False
        while True:
            try:
                return await self._plan(flags)
            except EngineError as error:
                if error.understood and not relays.trouble:
                    raise
                if not initialised and _WANTS_INIT.search(str(error)):
                    # State can need a provider that the code has dropped.
                    initialised = True
                    await self._init()
                elif not relays:
                    raise
                elif relays.trouble or not await self._offer_types_in_state():
                    await self._go_plain(error)

    async def plan_locked(
        self,
        plan: PlanFile,
        rescue: Path,
        *,
        targets: Sequence[str] = (),
        replace: Sequence[str] = (),
        refresh_only: bool = False,
    ) -> Planned:
        """Plan under the state lock, into a file that `apply` takes. Never waits for the lock."""
        flags = [*self.workdir.plan_flags, *_scope(targets, replace, refresh_only)]
        await self.run(
            "plan", "-json", "-input=false", f"-out={plan.path}", *flags, plan=plan, rescue=rescue
        )
        return await self.describe(plan)

    async def apply(self, plan: PlanFile, rescue: Path) -> None:
        await self.run("apply", "-json", "-input=false", plan.path, plan=plan, rescue=rescue)

    def override(self, bodies: Mapping[str, Sequence[str]]) -> None:
        """Lay one override file in each of these modules, by key, in the shadow alone."""
        texts: dict[Path, list[str]] = {}
        for key, blocks in bodies.items():
            folder = self.code.modules[key].place.folder.resolve()
            if self.workdir.shadow.original(folder) == folder:
                raise EngineError(
                    f"module {key} is a link to {folder}, where undrift may not write",
                    next_step="Call the module by a relative path.",
                )
            texts.setdefault(folder, []).extend(blocks)
        for folder, blocks in texts.items():
            # Overrides apply in name order, and this one must have the last word.
            (folder / "zzzz_undrift_override.tf").unlink(missing_ok=True)
            (folder / "zzzz_undrift_override.tf").write_text("".join(blocks), encoding="utf-8")

    async def try_state(self, state: bytes) -> None:
        """Swap the backend for a local one inside the shadow, which holds this state."""
        folder, workspace = self.workdir.folder, self.workdir.workspace
        file = folder / ".terraform/trial" / workspace / "terraform.tfstate"
        file.parent.mkdir(parents=True)
        file.write_bytes(state)
        places = f"path = {quote(str(file))}\nworkspace_dir = {quote(str(file.parents[1]))}"
        (folder / "zzzz_undrift_state_override.tf").write_text(
            f'terraform {{\nbackend "local" {{\n{places}\n}}\n}}\n'
        )
        with _set_aside(folder, _LOCAL_STATE):
            await self.run("init", "-no-color", "-input=false", "-reconfigure")

    async def push(self, state: bytes, rescue: Path) -> None:
        """Under the lock. The engine refuses it if the serial has moved on meanwhile."""
        with self.plan_file(state) as file:
            await self.run("state", "push", "-no-color", file.path, plan=file, rescue=rescue)

    async def state(self) -> bytes:
        """The state as it is now. It holds secrets in clear."""
        file = backend_of(self.workdir).file
        with suppress(OSError):
            if file and b'"encrypted_data"' not in (data := file.read_bytes()):
                return data
        return await self.run("state", "pull")

    async def show(self, content: bytes) -> Planned:
        """Read a plan that was saved elsewhere."""
        relays = self._providers.relays
        relays.offer(planfile.members(content, "tf"))
        with self.plan_file(content) as plan:
            try:
                return await self.describe(plan)
            except EngineError as error:
                if not relays:
                    raise
                await self._go_plain(error)
                return await self.describe(plan)

    def plan_file(self, content: bytes = b"") -> PlanFile:
        return PlanFile(self.workdir.folder / ".terraform", content)

    async def describe(self, plan: PlanFile) -> Planned:
        shown = await self.run("show", "-json", "-no-color", plan.path, plan=plan)
        lineage, serial = planfile.state_identity(plan.read())
        folders = {key: called.place for key, called in self.code.modules.items()}
        return Planned(
            json=shown[max(shown.find(b'{"'), 0) :],  # version managers may announce themselves
            source=read_source(folders, tofu=self.workdir.engine.tofu),
            engine=self.workdir.engine.name,
            relayed=bool(self._providers.relays),
            fallback=self._providers.fallback,
            lineage=lineage,
            serial=serial,
            seconds=time.monotonic() - self._started,
        )

    async def _plan(self, flags: Sequence[str]) -> Planned:
        with self.plan_file() as plan:
            await self.run(
                *("plan", "-json", "-input=false", "-lock=false", f"-out={plan.path}"),
                *self.workdir.plan_flags,
                *flags,
                plan=plan,
            )
            return await self.describe(plan)

    async def _offer_types_in_state(self) -> bool:
        try:
            state = await self.run("state", "pull")
        except EngineError:
            return False
        return self._providers.relays.offer(state.decode(errors="replace"))

    async def _go_plain(self, error: EngineError) -> None:
        # The diagnostic itself is left out: it may quote a secret, and this reason is shown.
        where = f" at {error.problem.where}" if error.problem.where else ""
        reason = self._providers.relays.trouble or f"the engine failed{where} with the relay"
        await self._providers.go_plain(reason)

    def _read_code(self) -> Code:
        workdir = self.workdir
        return Code(workdir.folder, workdir.label, workdir.shadow, workdir.engine)

    async def _install_modules(self) -> None:
        manifest = self.workdir.folder / MANIFEST
        if self.code.fetches:
            # The engine keeps those whose source and version still match the code.
            _copy_modules(self.workdir.users_data / "modules", manifest.parent)
            await self.run("get", "-no-color")
            self.code = self._read_code()
        else:
            manifest.parent.mkdir(exist_ok=True)
            manifest.write_text(self.code.manifest())
        self.code.contain_writes()

    async def _initialise(self) -> None:
        workdir, backend = self.workdir, self.code.backend
        if backend is None:
            if not self._providers.complete:
                await self._init()
            return
        if backend in ("cloud", "remote") and workdir.workspace != "default":
            # These have no default workspace to start from.
            (workdir.folder / ".terraform/environment").write_text(workdir.workspace)
        with _set_aside(workdir.folder, _LOCAL_STATE):  # or init would want to migrate it
            if self._reuse_backend_settings():
                try:
                    await self._init()
                    return
                except EngineError as error:
                    if "configuration changed" not in str(error).lower():
                        raise
                    (workdir.folder / _SAVED_BACKEND).unlink()
            await self._init()

    def _reuse_backend_settings(self) -> bool:
        """Take over what the user once gave to `init -backend-config`."""
        if self.workdir.init_flags:
            return False
        try:
            saved = (self.workdir.users_data / "terraform.tfstate").read_bytes()
            if json.loads(saved)["backend"]["type"] != self.code.backend:
                return False
        except (OSError, ValueError, KeyError, TypeError):
            return False
        (self.workdir.folder / _SAVED_BACKEND).write_bytes(saved)
        return True

    async def _init(self) -> None:
        # The user's plugin cache is not safe for two installs at once.
        installs = not self._providers.complete
        async with self._host.store.exclusive() if installs else nullcontext():
            flags = self.workdir.init_flags
            await self.run("init", "-no-color", "-input=false", "-lock=false", *flags)

    async def _select_workspace(self) -> None:
        """Only once it is known to exist: naming a missing workspace creates it."""
        wanted = self.workdir.workspace
        if wanted == "default":
            return
        if wanted not in (existing := await self.workspaces()):
            raise EngineError(
                f'workspace "{wanted}" does not exist',
                detail=f"The backend lists: {', '.join(existing)}.",
                next_step="Correct workspaces under [[stack]] in undrift.toml, or apply it first.",
            )
        self._workspace = {"TF_WORKSPACE": wanted}

    def _label(self, filename: str) -> str:
        folder, name = posixpath.split(filename)
        for called in self.code.modules.values():
            if self.code.relative(called.place.folder) == (folder or "."):
                return name if called.place.label == "." else f"{called.place.label}/{name}"
        if filename.startswith("<"):  # "<value for var.size>"
            return filename
        return self.workdir.shadow.label(self.workdir.folder / filename)


def _scope(targets: Sequence[str], replace: Sequence[str], refresh_only: bool) -> list[str]:
    flags = [f"-target={name}" for name in targets] + [f"-replace={name}" for name in replace]
    return flags + ["-refresh-only"] * refresh_only


def _copy_modules(source: Path, target: Path) -> None:
    """Not a link: the engine replaces stale modules, and modules write beside themselves."""
    try:
        # The manifest of a relocated data folder points outside it.
        if b'"Dir":"/' not in (source / "modules.json").read_bytes():
            shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    except OSError:
        shutil.rmtree(target, ignore_errors=True)


@contextmanager
def _set_aside(folder: Path, names: Sequence[str]) -> Iterator[None]:
    moved = [(folder / n, folder / f".terraform/{n}.aside") for n in names if (folder / n).exists()]
    for place, aside in moved:
        place.rename(aside)
    try:
        yield
    finally:
        for place, aside in moved:
            aside.rename(place)
