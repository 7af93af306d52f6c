// Signs in with the token. Where the connection is neither encrypted nor local, the token stays in the browser, which answers
// the server's challenge instead.
import { hmac } from "./hmac.js";

// An answer lets an eavesdropper test guesses quickly, which is harmless only for a token as long as those that Sluice makes.
const strongLength = 26;
const form = document.querySelector("form"), refused = document.getElementById("refused");

// A successful sign-in redirects, so being at /signin without having been sent there means that it failed.
refused.hidden = location.pathname !== "/signin" || new URLSearchParams(location.search).has("next");

function refuse(reason) {
  Object.assign(refused, { textContent: reason, hidden: false });
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const { typed, token, challenge, proof } = form.elements, secret = typed.value.trim();
  if (isSecureContext) {
    token.value = secret;
  } else if (secret.length < strongLength) {
    return refuse(`A token of under ${strongLength} characters is not safe to use over plain HTTP. Use an SSH tunnel, or start Sluice with --tls-cert.`);
  } else {
    challenge.value = await fetch("/signin/challenge").then((response) => response.json()).catch(() => "");
    if (!challenge.value) return refuse("Sluice does not answer.");
    proof.value = hmac(secret, `sluice sign-in ${challenge.value}`);
  }
  form.submit();
};
