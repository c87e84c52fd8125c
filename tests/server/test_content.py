"""What a task's page shows of its data."""

import base64
import io

from PIL import Image

from label_studio_quorum.config import Config
from label_studio_quorum.jobs.context import open_context
from tests.plugins.pictures import photo, saved
from tests.server.stored import FIRST_ID, PASSWORD, dashboard_app, fill

CONFIG = """<View><Image name="pages" valueList="$pages"/><Table name="facts" value="$facts"/>
<Paragraphs name="talk" value="$talk" nameKey="role" textKey="said"/><HyperText name="page" value="$page"/>
<Choices name="label" toName="pages"><Choice value="a"/><Choice value="b"/></Choices></View>"""


def test_each_input_is_shown_in_its_own_form_and_stays_text(tmp_path):
    files = saved(photo(), "TIFF").read(), b"<svg onload='alert(1)'/>"
    data = {
        "pages": [f"data:image/svg+xml;base64,{base64.b64encode(file).decode()}" for file in files],
        "facts": {"<i>size": {"width": 3}},
        "talk": [{"role": "Ann", "said": "<script>Hello"}, {"said": "Bye"}],
        "page": "<p>Its <b>words</b></p>",
    }
    context = open_context(Config("http://127.0.0.1:9", "unused", tmp_path))
    fill(context.store, 1, CONFIG, [data, {"talk": "no dialogue"}])
    http = dashboard_app(context).test_client()

    def get(path, id=FIRST_ID):
        return http.get(f"/dashboard/projects/1/tasks/{id}{path}", headers={"Authorization": f"Bearer {PASSWORD}"})

    page = get("").text
    assert page.count("<img src=") == 2
    for shown in ("&lt;i&gt;size.width", "<bdi>Ann</bdi>:</b> &lt;script&gt;Hello", ">Bye<", ">Its words<"):
        assert shown in page
    assert ">no dialogue</blockquote>" in get("", FIRST_ID + 1).text
    picture = get("/media?input=0&item=0")
    assert (picture.mimetype, Image.open(io.BytesIO(picture.data)).size) == ("image/jpeg", photo().size)
    assert [get(f"/media?{query}").status_code for query in ("item=1", "input=1", "input=-1")] == [502, 404, 404]
