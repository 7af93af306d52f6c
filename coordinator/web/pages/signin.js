// A successful sign-in redirects, so still being at /signin means that it failed.
document.getElementById("refused").hidden = location.pathname !== "/signin";
