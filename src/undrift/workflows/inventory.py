"""Chooses the clouds, accounts, regions and types to list, and lists them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import partial

from undrift.clouds.aws import inventory as aws
from undrift.clouds.aws.access import Access, aws_errors
from undrift.clouds.aws.accounts import Accounts
from undrift.config.unmanaged import UnmanagedSettings
from undrift.model.errors import UndriftError
from undrift.model.extras import optional
from undrift.model.inventory import Gap, Listing
from undrift.model.text import suggestion
from undrift.workflows.project import Project

_AT_ONCE = 4
"""Accounts and clouds. Each AWS account has threads of its own."""
_REGION = re.compile(r"[a-z]{2,4}(-[a-z]+)+-[0-9]{1,2}")
_Source = tuple[str, Callable[[], Listing]]


def list_clouds(
    project: Project, regions: Sequence[str] = (), types: Sequence[str] = ()
) -> Listing:
    """What cannot be reached is a gap. Only a mistake in what was asked for is an error."""
    settings = project.settings.unmanaged or UnmanagedSettings()
    globs = [glob.strip().lower() for glob in types or settings.types]
    sources = list(_aws_sources(project, settings, regions or settings.regions, globs))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return _merged(pool.map(_attempt, sources))


def list_aws(
    project: Project,
    *,
    env: Mapping[str, str],
    accounts: set[str],
    regions: set[str],
    types: set[str],
) -> Listing:
    """With one stack's credentials, and only in the accounts that its resources are in."""
    known = sorted(types.intersection(aws.TYPES))
    if not known:
        return Listing()
    own, configured = Access(env), Accounts(project.settings.accounts)
    own_id, caller = _identity(own)
    listings = []
    for id in sorted(accounts or {own_id}):
        role, access, reached = configured.settings(id).read_role, own, own_id
        # A role is seldom allowed to assume itself.
        if role and not (id == own_id and f":assumed-role/{role.rpartition('/')[2]}/" in caller):
            access = own.assume(role)
            reached, _ = _identity(access)
        if reached == id:
            where = sorted(regions) or [access.region]
            listings.append(aws.list_account(access, regions=where, types=known))
    return _merged(listings)


def _aws_sources(
    project: Project, settings: UnmanagedSettings, regions: Sequence[str], globs: Sequence[str]
) -> Iterator[_Source]:
    tables = project.settings.accounts
    accounts = Accounts(tables)
    types = _matching(globs, aws.TYPES)
    if not settings.lists_aws(bool(tables)) or (globs and not types):
        return

    def listing(id: str, where: Sequence[str]) -> Listing:
        access = accounts.read(id)
        reached, _ = _identity(access)
        if id and reached != id:
            raise UndriftError(
                f"the credentials reach account {reached} instead",
                next_step="Give the [[account]] a read_role in that account.",
            )
        where = where or [access.region]
        return aws.list_account(access, regions=where, types=types, source=settings.source)

    for id in dict.fromkeys(table.id for table in tables) or [""]:
        where = list(dict.fromkeys(map(_region, regions or accounts.settings(id).regions)))
        yield f"aws:{id}" if id else "aws", partial(listing, id, where)


def _identity(access: Access) -> tuple[str, str]:
    with aws_errors("asking AWS whose credentials these are"):
        caller = access.client("sts").get_caller_identity()
    return caller["Account"], caller["Arn"]


def _region(given: str) -> str:
    if _REGION.fullmatch(name := given.strip().lower()):
        return name
    session = optional("botocore.session", "aws", "listing AWS").get_session()
    advice = suggestion(name, session.get_available_regions("ec2"))
    raise UndriftError(f"{given!r} is not an AWS region", next_step=advice)


def _matching(globs: Sequence[str], known: Collection[str]) -> list[str]:
    return sorted(name for name in known if any(fnmatchcase(name, glob) for glob in globs))


def _attempt(source: _Source) -> Listing:
    where, listing = source
    try:
        return listing()
    except UndriftError as error:
        return Listing(gaps=(Gap(where=where, what="every type", reason=_reason(error)),))


def _reason(error: UndriftError) -> str:
    return ". ".join(line.rstrip(".") for line in str(error).splitlines())


def _merged(parts: Iterable[Listing]) -> Listing:
    listings = list(parts)
    return Listing(
        resources=tuple(item for listing in listings for item in listing.resources),
        complete=frozenset(done for listing in listings for done in listing.complete),
        gaps=tuple(gap for listing in listings for gap in listing.gaps),
    )
