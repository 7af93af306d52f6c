// A sign-in that succeeds leads away from this address.
document.getElementById("refused").hidden = location.pathname !== "/signin";
