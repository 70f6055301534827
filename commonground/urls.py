from django.contrib import admin
from django.urls import include, path

from commonground.running import health
from governance.api import public

handler404 = public.not_found
handler500 = health.server_error

urlpatterns = [
    path("health/", include(health)),
    path("admin/going-public/", include("portal.admin.going_public")),
    path("admin/payment-suspension/", include("portal.payments.after_restore")),
    path("admin/", include("portal.accounts.urls")),
    path("admin/", admin.site.urls),
    path("api/v1/", include("governance.api.urls")),
    path("", include("portal.participant.play.urls")),
    path("", include("portal.participant.urls")),
]
