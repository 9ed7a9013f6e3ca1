"""The functions that `hierax` exports. Each file joins the layers below it for one job."""
