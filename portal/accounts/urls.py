from django.urls import path

from portal.accounts import joining, resetting, signing_in

urlpatterns = [
    path("login/", signing_in.sign_in, name="sign_in"),
    path("invitation/<str:secret>/", joining.accept, name="accept_invitation"),
    path("forgotten-password/", resetting.AskView.as_view(), name="admin_password_reset"),
    path("new-password/<uidb64>/<token>/", resetting.ChooseView.as_view(), name="password_reset_confirm"),
]
