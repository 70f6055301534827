from django.urls import path

from portal.participant.play import pages

urlpatterns = [
    path("p/<slug:token>/state/", pages.state, name="play-state"),
    path("p/<slug:token>/answer/", pages.answer, name="play-answer"),
    path("p/<slug:token>/message/", pages.message, name="play-message"),
    path("p/<slug:token>/figure.png", pages.figure, name="play-figure"),
    path("p/<slug:token>/pictures/<slug:code>.png", pages.picture, name="play-picture"),
]
