from django.urls import path

from portal.participant import background, probes, views

urlpatterns = [
    path("", views.home, name="home"),
    path("join/<slug:slug>/", views.join, name="join"),
    path("join/<slug:slug>/<int:wave>/", views.join, name="join-wave"),
    path("p/<slug:token>/", views.step, name="step"),
    path("p/<slug:token>/leave/", views.leave, name="leave"),
    path("p/<slug:token>/consent/", views.consent_copy, name="consent-copy"),
    path("p/<slug:token>/calendar/", views.calendar, name="calendar"),
    path("p/<slug:token>/data/", views.own_data, name="own-data"),
    path("p/<slug:token>/probe/", probes.probe, name="probe"),
    path("p/<slug:token>/pulse/", background.poll, name="poll"),
    path("p/<slug:token>/away/", background.away, name="away"),
    path("p/<slug:token>/flag/", background.flag, name="flag"),
]
