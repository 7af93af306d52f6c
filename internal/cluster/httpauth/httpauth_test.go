package httpauth

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func get(t *testing.T, client *Client, url string) int {
	t.Helper()
	response, err := client.RoundTrip(httptest.NewRequest(http.MethodGet, url, nil))
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func TestOnlyHealthIsServedWithoutTheToken(t *testing.T) {
	server, err := Listen(Options{Address: "127.0.0.1:0", Token: "secret", State: func() string { return "working" }})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.Private.HandleFunc("/data", func(http.ResponseWriter, *http.Request) {})
	server.Private.Handle("/moved", http.RedirectHandler("/data", http.StatusFound))
	for _, c := range []struct {
		client *Client
		path   string
		want   int
	}{
		{NewClient("secret", nil), "/data", http.StatusOK},
		{NewClient("secret", nil), "/moved", http.StatusFound},
		{NewClient("wrong", nil), "/data", http.StatusUnauthorized},
		{nil, "/data", http.StatusUnauthorized},
		{nil, "/healthz", http.StatusOK},
	} {
		if got := get(t, c.client, server.URL(server.Bound.String())+c.path); got != c.want {
			t.Errorf("%s with %+v: got %d, want %d", c.path, c.client, got, c.want)
		}
	}
}

func TestAnEmptySecretMatchesNothing(t *testing.T) {
	if SecretMatches("", "") {
		t.Error("a server with no token accepts a request with none")
	}
}
