import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from koptan.api.base import TokenRef
from koptan.api.pipeline import Repository
from koptan.client.first_deploy import remotes
from koptan.errors import Problem
from koptan.source import refs
from koptan.source.remote import Remote, RemoteLogin
from koptan.source.url import RepoUrl, identity_of

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
url_like = st.builds(
    "{}{}".format,
    st.sampled_from(["https://", "ssh://", "git@h:", "git://h/", "http://u@h:1/", "ext::", ""]),
    st.text("ah./:@-[]0% \n?", max_size=12),
)
words = st.text("abZ019_", min_size=2, max_size=5)  # the CLI takes one letter for a drive
urls = st.builds(
    str.format,
    st.sampled_from(
        ["https://{1}/{2}", "http://{0}@{1}:81/{2}/", "ssh://{0}@{1}/{2}", "{0}@{1}:{2}"]
    ),
    words,
    st.lists(words, min_size=1, max_size=3).map(".".join) | st.just("[fd00::1]"),
    st.lists(words, min_size=1, max_size=3).map("/".join),
)
ref_names = st.text("abc/+", min_size=1, max_size=6)


@pytest.mark.parametrize(
    "text",
    [
        "https://git.test/Shop/web",
        "https://GIT.test:8443/shop/web.git/",
        "http://someone@git.test/shop/web.git",
        "ssh://git@git.test:2222/shop/web.git",
        "git@git.test:shop/web.git",
        "git://git.test/shop/web",
    ],
)
def test_every_spelling_of_a_repository_has_one_identity(text):
    assert identity_of(text) == "git.test/shop/web"


@pytest.mark.parametrize(
    "text",
    [
        "file:///etc",
        "ext::sh -c id",
        "/srv/repo",
        "https://git.test",
        "https://git.test:99999/a",
        "https://user:canary@git.test/a",
        "https://git.test/a?token=canary",
        "ssh://-oProxyCommand=x/a",
        "git@git.test:-flag",
        "https://git.test/a\n",
    ],
)
def test_other_urls_are_refused_without_being_quoted(text):
    with pytest.raises(Problem, match=r"source\.repo must be") as refusal:
        RepoUrl.parse(text)
    assert "canary" not in refusal.value.message


def test_a_user_in_an_https_url_is_dropped_as_it_may_be_a_token():
    assert str(RepoUrl.parse("https://canary@git.test/a")) == "https://git.test/a"


@seeded
@given(url_like)
def test_a_url_is_refused_or_means_the_same_when_written_out(text):
    if identity_of(text):
        url = RepoUrl.parse(text)
        assert RepoUrl.parse(str(url)) == url
        assert not str(url).startswith("-")
        assert len(str(url).split()) == 1


@seeded
@given(urls, st.sampled_from("\0\x1b\x7f\x85\xa0\u200b\u2028\ufeff \t\r\n"), st.data())
def test_a_hidden_character_anywhere_in_a_good_url_is_refused(text, hidden, data):
    url = RepoUrl.parse(text)
    assert RepoUrl.parse(str(url)) == url
    place = data.draw(st.integers(0, len(text)))
    with pytest.raises(Problem, match="hidden character"):
        RepoUrl.parse(text[:place] + hidden + text[place:])


@seeded
@given(urls.filter(lambda text: "]:" not in text or "://" in text), st.text("a:@%!", max_size=6))
def test_the_operator_takes_what_the_cli_makes_of_a_url_with_a_password(text, junk):
    pasted = text.replace("@", f":canary{junk}@") if "://" in text else text
    cleaned = remotes.RemoteUrl.parse(f" {pasted}\r\n").url
    assert "canary" not in cleaned
    assert RepoUrl.parse(cleaned) == RepoUrl.parse(text)


@pytest.mark.parametrize(
    ("repo", "secret", "cure"),
    [("http://h/a", TokenRef(name="s"), "use https"), ("git@h:a", None, "ssh-privatekey")],
)
def test_credentials_must_suit_the_protocol(repo, secret, cure):
    with pytest.raises(Problem, match=cure):
        Remote.of("team", Repository(repo=repo, secret_ref=secret))


def test_namespaces_share_a_remote_only_without_credentials():
    public = Repository(repo="https://h/a")
    private = Repository(repo="https://h/a", secret_ref=TokenRef(name="git"))
    assert Remote.of("a", public) == Remote.of("b", public)
    assert Remote.of("a", private) != Remote.of("b", private)


def test_a_token_is_redacted_in_each_form():
    login = RemoteLogin("x-access-token", "can@ry/9")
    said = login.redact(f"can@ry/9 can%40ry%2F9 Y2FuQHJ5Lzk= {login.authorization}")
    assert said.replace("=", "") == "*** *** *** Basic ***"
    assert "can@ry" not in repr(login)


@seeded
@given(ref_names, st.sets(ref_names), st.sets(ref_names))
def test_a_revision_is_its_exact_branch_else_its_exact_tag(revision, branches, tags):
    listed = {f"refs/heads/{name}": f"branch {name}" for name in branches}
    listed |= {f"refs/tags/{name}": "tag object" for name in tags}
    listed |= {f"refs/tags/{name}^{{}}": f"tag {name}" for name in tags}
    kind = "branch" if revision in branches else "tag" if revision in tags else None
    assert refs.resolve(revision, listed) == (kind and f"{kind} {revision}")


@pytest.mark.parametrize(
    ("revision", "pushed", "moves"),
    [
        ("prod", "refs/heads/prod", True),
        ("prod", "refs/heads/team/prod", False),
        ("r7", "refs/tags/r7", True),
        ("", "refs/heads/any", True),
        ("", "refs/tags/r7", False),
        ("prod", "", True),
        ("a" * 40, "", False),
    ],
)
def test_a_push_wakes_only_those_who_follow_its_ref(revision, pushed, moves):
    assert refs.may_move(revision, pushed) is moves


full_refs = st.builds(
    str.__add__, st.sampled_from(["refs/heads/", "refs/tags/"]), st.sampled_from(["a", "b", "b/a"])
)


@seeded
@given(st.sampled_from(["a", "b", "b/a"]) | full_refs, st.sets(full_refs), full_refs)
def test_no_push_that_moves_a_revision_is_passed_over(revision, others, pushed):
    before = dict.fromkeys(others, "old")
    moved = refs.resolve(revision, before | {pushed: "new"}) != refs.resolve(revision, before)
    wakes = refs.may_move(revision, pushed)
    assert wakes or not moved
    assert wakes is (refs.resolve(revision, {pushed: "new"}) == "new")


def test_of_many_tags_few_are_held_and_the_highest_is_among_them():
    listing = refs.RefCollector(["refs/tags/v*", "v1.7"])
    for minor in sorted(range(20_000), key=str):
        listing.add(f"refs/tags/v1.{minor}", "tag")
        listing.add(f"refs/tags/v1.{minor}^{{}}", f"commit {minor}")
        assert len(listing.refs) < 3000
    assert refs.resolve("refs/tags/v*", listing.refs) == "commit 19999"
    assert refs.resolve("v1.7", listing.refs) == "commit 7"
