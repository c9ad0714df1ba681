"""What a person does on the page, and where they look."""

from urllib.parse import urljoin

HOSTILE = '<img src="/loaded.png" onerror="alert(1)"><script>alert(2)</script> ![x](/loaded.png)'


def enter(page, text):
    page.locator("#composer").fill(text)
    page.keyboard.press("Enter")


def progress(page):
    return page.get_by_role("region", name="Workflow progress")


def bar(page):
    return progress(page).get_by_role("button").first


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def unfold(scope, text):
    scope.locator("summary", has_text=text).first.click()


def held(step, release):
    """The model gives this step only once the test lets it."""
    return lambda seen: (release.wait(60), step)[1]


def ask_api(page, path, body=None):
    """A GET, or with a body a POST, as whoever the page is signed in as."""
    token = page.wait_for_function("() => localStorage.getItem('handrail.token')").json_value()
    headers = {"Authorization": f"Bearer {token}"}
    answer = page.request.fetch(urljoin(page.url, path), method="POST" if body else "GET", data=body, headers=headers)
    assert answer.ok, answer.text()
    return answer.json()
