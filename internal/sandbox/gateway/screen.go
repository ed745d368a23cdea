package gateway

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise-eval/reprise/internal/model"
	"github.com/reprise-eval/reprise/internal/model/wire"
	"github.com/reprise-eval/reprise/internal/task/network"
)

const (
	maxFields  = 100
	maxNesting = 8
	maxBlocks  = 200_000
)

// The fields of a request. One that is in no list is dropped, so that a new
// vendor feature is off until someone has looked at it, and a new client still works.
var (
	passed = map[model.Protocol][]string{
		model.Chat: strings.Fields(`model messages tools tool_choice parallel_tool_calls functions function_call stream stream_options n
			max_tokens max_completion_tokens temperature top_p top_k min_p frequency_penalty presence_penalty repetition_penalty stop seed
			logit_bias logprobs top_logprobs response_format reasoning_effort reasoning thinking verbosity chat_template_kwargs prediction
			user safety_identifier prompt_cache_key prompt_cache_retention prompt_cache_options cache_control`),
		model.Responses: strings.Fields(`model input instructions tools tool_choice parallel_tool_calls max_tool_calls stream stream_options
			store include max_output_tokens temperature top_p top_logprobs reasoning text truncation context_management
			user safety_identifier metadata prompt_cache_key prompt_cache_retention prompt_cache_options`),
		model.Messages: strings.Fields(`model messages system tools tool_choice stream max_tokens temperature top_p top_k stop_sequences
			thinking output_config output_format context_management metadata cache_control`),
	}
	storedState  = strings.Fields(`previous_response_id conversation container thread`)
	needsNetwork = slices.Concat(storedState, strings.Fields(`mcp_servers web_search_options search_parameters enable_search plugins`))
	// These would reach another model, or run where the meter cannot see.
	neverPassed = strings.Fields(`background prompt models fallbacks route preset`)
)

// What the client itself supplies or runs.
var (
	clientTools = regexp.MustCompile(
		`^(|function|custom|namespace|local_shell|shell|apply_patch|tool_search|computer|computer_use_preview` +
			`|(bash|text_editor|computer|computer_toolset|memory)_\d{8})$`)
	clientBlocks = strings.Fields(`text input_text output_text reasoning_text refusal message reasoning thinking redacted_thinking
		encrypted_content compaction compaction_trigger context_compaction configuration_update agent_message
		image image_url input_image input_audio document file input_file search_result base64 content computer_screenshot
		tool_use tool_result tool_reference additional_tools function_call function_call_output custom_tool_call custom_tool_call_output
		local_shell_call local_shell_call_output shell_call shell_call_output apply_patch_call apply_patch_call_output
		computer_call computer_call_output tool_search_call tool_search_output`)
	// nested names the fields of a block that hold further blocks.
	nested = strings.Fields(`content output source image_url images file input_audio audio`)
)

// screen checks a request, and returns the fields that may go to the provider.
func screen(p model.Protocol, body string, online bool) (fields wire.Object, dropped []string, err error) {
	body = strings.TrimLeft(body, " \t\r\n")
	data := []byte(body)
	doc := gjson.Parse(body)
	// This validator bounds nesting, which gjson's does not.
	if !json.Valid(data) || !doc.IsObject() {
		return nil, nil, refuse(http.StatusBadRequest, "the body must be an uncompressed JSON object")
	}
	s := screener{online: online}
	fields = wire.Object{}
	s.each(doc, func(key string, value gjson.Result) {
		switch {
		case value.Type == gjson.Null:
			return
		case slices.Contains(passed[p], key):
		case value.Type == gjson.False || value.Raw == "[]":
			return
		case slices.Contains(neverPassed, key):
			s.fail(http.StatusForbidden, "%s is not served: every call must go to the one model, and be metered", key)
		case slices.Contains(needsNetwork, key):
			s.reachesOut(key)
		default:
			dropped = append(dropped, key)
			return
		}
		fields[key] = json.RawMessage(data[value.Index : value.Index+len(value.Raw)])
		switch key {
		case "tools":
			s.tools(value, 0)
		case "messages", "input", "system", "instructions":
			s.blocks(value, 0)
		case "n":
			if value.Float() != 1 {
				s.fail(http.StatusBadRequest, "n must be 1")
			}
		case "stream":
			if !value.IsBool() {
				s.fail(http.StatusBadRequest, "stream must be true or false")
			}
		}
	})
	return fields, dropped, s.err
}

// A screener keeps the first reason to refuse a request.
type screener struct {
	online  bool
	visited int
	err     error
}

func (s *screener) fail(status int, format string, args ...any) {
	if s.err == nil {
		s.err = refuse(status, format, args...)
	}
}

// reachesOut refuses something that would have the provider use the network, unless the task grants the public one.
func (s *screener) reachesOut(what string) {
	if !s.online {
		s.fail(http.StatusForbidden, "%s is refused: it reaches beyond this request, and the task does not grant the public network", what)
	}
}

// each visits an object's fields. Servers differ on which of two equal keys wins
// and on whether case matters, so neither is let through.
func (s *screener) each(object gjson.Result, visit func(key string, value gjson.Result)) {
	keys := make([]string, 0, 8)
	object.ForEach(func(key, value gjson.Result) bool {
		switch {
		case strings.ContainsFunc(key.Str, func(r rune) bool { return r > '~' || 'A' <= r && r <= 'Z' }):
			s.fail(http.StatusBadRequest, "the key %q must be in lower case", key.Str)
		case slices.Contains(keys, key.Str):
			s.fail(http.StatusBadRequest, "the key %q appears twice", key.Str)
		case len(keys) == maxFields:
			s.fail(http.StatusBadRequest, "an object has more than %d fields", maxFields)
		default:
			keys = append(keys, key.Str)
			visit(key.Str, value)
		}
		return s.err == nil
	})
}

// objects visits the objects in a list, or a lone one.
func (s *screener) objects(value gjson.Result, depth int, visit func(gjson.Result)) {
	s.visited++
	switch {
	case depth > maxNesting || s.visited > maxBlocks:
		s.fail(http.StatusBadRequest, "a request may have at most %d blocks, nested %d deep", maxBlocks, maxNesting)
	case value.IsObject():
		visit(value)
	case value.IsArray():
		value.ForEach(func(_, element gjson.Result) bool {
			if element.IsArray() {
				s.fail(http.StatusBadRequest, "a list of blocks cannot hold a list")
			} else {
				s.objects(element, depth, visit)
			}
			return s.err == nil
		})
	}
}

// tools checks a list of tools for those that the provider would run itself.
func (s *screener) tools(list gjson.Result, depth int) {
	s.objects(list, depth, func(tool gjson.Result) {
		s.each(tool, func(key string, value gjson.Result) {
			switch {
			case value.Type == gjson.Null:
			case key == "model":
				s.fail(http.StatusForbidden, "a tool that calls another model is not served")
			case key == "type" && !clientTools.MatchString(value.String()):
				s.reachesOut("the vendor's tool " + value.String())
			case key == "tools":
				s.tools(value, depth+1)
			case key == "environment" && value.IsObject():
				s.each(value, func(key string, value gjson.Result) {
					if key == "type" && value.Str != "local" {
						s.reachesOut("a hosted shell")
					}
				})
			case value.IsObject() && !slices.Contains(toolDescriptions, key) && !tool.Get("type").Exists():
				// Gemini's tools have no type: the key is the tool.
				s.reachesOut("the vendor's tool " + key)
			}
		})
	})
}

// toolDescriptions are the keys whose objects describe a client's tool.
var toolDescriptions = []string{"input_schema", "cache_control", "function"}

// blocks checks messages and their content for anything that the provider would fetch, or has stored.
func (s *screener) blocks(content gjson.Result, depth int) {
	s.objects(content, depth, func(block gjson.Result) {
		var hasID, hasKind bool
		s.each(block, func(key string, value gjson.Result) {
			switch {
			case value.Type == gjson.Null:
			case key == "type" || key == "role":
				hasKind = true
				if key == "type" && !slices.Contains(clientBlocks, value.Str) {
					s.reachesOut("content of type " + value.String())
				}
			case key == "id":
				hasID = true
			case key == "file_id":
				s.reachesOut("a stored file")
			case key == "tools":
				s.tools(value, depth+1)
			case key == "image_url" && value.IsObject():
				s.blocks(value, depth+1)
			case strings.HasSuffix(key, "url") || strings.HasSuffix(key, "uri"):
				s.link(value.Str)
			// OpenRouter and llama.cpp fetch a link given where data belongs.
			case (key == "file_data" || key == "data") && strings.Contains(value.Str, "://") && block.Get("type").Str != "text":
				s.link(value.Str)
			case slices.Contains(nested, key):
				s.blocks(value, depth+1)
			}
		})
		if hasID && !hasKind {
			s.reachesOut("a reference to a stored item")
		}
	})
}

// link checks an attachment's address. A model server on this host would fetch
// it from inside the host's network, or read a file: URL from its disk.
func (s *screener) link(address string) {
	if strings.HasPrefix(address, "data:") {
		return
	}
	s.reachesOut("an attachment by URL")
	if u, err := url.Parse(address); err == nil && (u.Scheme == "http" || u.Scheme == "https") {
		if host := network.Canonical(u.Hostname()); network.ValidName(host) && !looksLocal(host) {
			return
		}
	}
	s.fail(http.StatusForbidden, "an attachment must be a data: URL, or on a web site with a public name")
}
