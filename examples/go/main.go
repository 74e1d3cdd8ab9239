// A pipeline that counts a text's words, with a child job for each paragraph. It needs no SDK:
// "serve" is the service behind `weir worker --post`, and "submit" calls the coordinator over HTTP.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
)

var address = flag.String("listen", "127.0.0.1:8080", "where to serve")
var coordinator = flag.String("coordinator", "http://127.0.0.1:7431", "the coordinator's URL")

type object = map[string]any

// A job. Weir takes its payload as a string of JSON.
func job(kind string, payload any) object {
	text, err := json.Marshal(payload)
	check(err)
	return object{"type": kind, "json": string(text)}
}

func handle(w http.ResponseWriter, r *http.Request) {
	var replies []object
	var err error
	if r.Header.Get("Content-Type") == "application/vnd.weir+json" {
		replies, err = resume(r.Body)
	} else {
		replies, err = start(r.Header.Get("Weir-Type"), r.Body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest) // The job fails, with no retry.
		return
	}
	w.Header().Set("Content-Type", "application/vnd.weir+ndjson")
	for _, reply := range replies {
		if json.NewEncoder(w).Encode(reply) != nil {
			return
		}
	}
}

// A job's first run is posted its payload.
func start(kind string, payload io.Reader) ([]object, error) {
	var text string
	if err := json.NewDecoder(payload).Decode(&text); err != nil {
		return nil, err
	}
	if kind == "paragraph" {
		return []object{{"result": strconv.Itoa(len(strings.Fields(text)))}}, nil
	}
	children := []object{}
	for _, paragraph := range regexp.MustCompile(`\n\s*\n`).Split(strings.TrimSpace(text), -1) {
		children = append(children, job("paragraph", paragraph))
	}
	return []object{
		{"emit": fmt.Sprintf("counting %d paragraphs\n", len(children))},
		{"spawn": object{"jobs": children}},
	}, nil
}

// Once its children have finished, it is posted their outcomes.
func resume(body io.Reader) ([]object, error) {
	var run struct {
		Outcomes []struct{ State, Result, Error string }
	}
	if err := json.NewDecoder(body).Decode(&run); err != nil {
		return nil, err
	}
	total := 0
	for _, outcome := range run.Outcomes {
		words, err := strconv.Atoi(outcome.Result)
		if err != nil {
			return nil, fmt.Errorf("a paragraph is %s: %s", outcome.State, outcome.Error)
		}
		total += words
	}
	return []object{{"result": fmt.Sprintf("%d words", total)}}, nil
}

func send(method, path string, body []byte) io.ReadCloser {
	request, err := http.NewRequest(method, *coordinator+path, bytes.NewReader(body))
	check(err)
	request.Header.Set("X-API-Key", os.Getenv("WEIR_API_KEY"))
	response, err := http.DefaultClient.Do(request)
	check(err)
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		log.Fatalf("%s: %s", response.Status, text)
	}
	return response.Body
}

func call(method string, request object, response any) {
	text, err := json.Marshal(request)
	check(err)
	body := send("POST", "/weir.v1.Jobs/"+method, text)
	defer body.Close()
	check(json.NewDecoder(body).Decode(response))
}

// Prints the job's output as it comes, and returns when the job has finished.
func follow(id string) {
	body := send("GET", "/jobs/"+id+"/output", nil)
	defer body.Close()
	for lines := bufio.NewScanner(body); lines.Scan(); {
		var chunk string
		field, value, _ := strings.Cut(lines.Text(), ": ")
		if field == "data" && json.Unmarshal([]byte(value), &chunk) == nil {
			fmt.Print(chunk)
		} else if field == "event" && value == "end" {
			return
		}
	}
	log.Fatalf("lost the coordinator; see `weir wait %s`", id)
}

func submit(path string) {
	text, err := os.ReadFile(path)
	check(err)
	document := job("document", strings.TrimPrefix(string(text), "\uFEFF"))
	var submitted struct{ Answers []struct{ ID, Error string } }
	call("Submit", object{"jobs": []object{document}}, &submitted)
	answer := submitted.Answers[0]
	if answer.Error != "" {
		log.Fatal(answer.Error)
	}
	follow(answer.ID)
	var got struct {
		Job struct {
			State  string
			Result []byte
		}
	}
	call("Get", object{"id": answer.ID}, &got)
	if got.Job.State != "SUCCEEDED" {
		log.Fatalf("the job is %s; see `weir get %s`", got.Job.State, answer.ID)
	}
	fmt.Printf("%s\n", got.Job.Result)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	flag.Parse()
	switch flag.Arg(0) {
	case "serve":
		listener, err := net.Listen("tcp", *address)
		check(err)
		log.Print("serving at ", listener.Addr())
		check(http.Serve(listener, http.HandlerFunc(handle)))
	case "submit":
		submit(flag.Arg(1))
	default:
		log.Fatal("usage: words [FLAGS] serve | submit FILE")
	}
}
