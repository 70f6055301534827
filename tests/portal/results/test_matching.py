from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from analysis.models import TranscriptUpload
from sessions.models import Turn

PAIRS = b"trial,a,b,said_a,said_b,view_a,view_b\n0,ann,bo,No.,Yes.,1,10\n1,ann,bo,Hm.,Yes.,5,10\n"
ANSWERS = {
    **{"round": "trial", "player": "a", "text": "said_a", "stance": "view_a"},
    **{"second_player": "b", "second_text": "said_b", "second_stance": "view_b"},
}


def test_the_import_page_asks_about_a_file_that_it_cannot_read_as_it_is(admin_client):
    file = SimpleUploadedFile("old.csv", PAIRS)
    asked = admin_client.post(reverse("admin:analysis_transcriptupload_add"), {"name": "Old", "transcript": file})
    assert "Match your columns" in asked.text and '<option value="said_b">' in asked.text

    upload = TranscriptUpload.objects.get()
    columns = reverse("admin:analysis_transcriptupload_columns", args=[upload.pk])
    assert "For another scale" in admin_client.post(columns, ANSWERS).text
    assert "two different numbers" in admin_client.post(columns, ANSWERS | {"stance_scale": "ten"}).text
    assert "without rounding" in admin_client.post(columns, ANSWERS | {"stance_scale": "1..10"}).text

    admin_client.post(reverse("admin:analysis_transcriptupload_confirm", args=[upload.pk]))
    stored = Turn.objects.order_by("round", "seat__name").values_list("text", "values__stance", "partner__name")
    assert list(stored) == [("No.", -2, "bo"), ("Yes.", 2, "ann"), ("Hm.", -2 + 16 / 9, "bo"), ("Yes.", 2, "ann")]


def test_the_import_page_matches_the_columns_and_roles_of_a_conversation(admin_client):
    file = SimpleUploadedFile("chat.csv", b"who,part,t,message\nann,guest,1,Hi\nbo,host,2.5,NA\nann,guest,4,Bye now\n")
    asked = admin_client.post(reverse("admin:analysis_transcriptupload_add"), {"name": "Chat", "transcript": file})
    assert "Message number" in asked.text and '<option value="mediator">' in asked.text

    upload = TranscriptUpload.objects.get()
    answers = {"player": "who", "text": "message", "message": "message", "seconds": "t", "role": "part"}
    answers |= {"role:guest": "member", "role:host": "mediator", "as_game": "discussion"}
    admin_client.post(reverse("admin:analysis_transcriptupload_columns", args=[upload.pk]), answers)
    admin_client.post(reverse("admin:analysis_transcriptupload_confirm", args=[upload.pk]))
    stored = Turn.objects.messages().order_by("message").values_list("text", "role", "seconds")
    assert list(stored) == [("Hi", "member", 1), ("NA", "mediator", 2.5), ("Bye now", "member", 4)]
