{{/*
The first helpers carry the state from file to file. Helm gives all files of a chart one map as their context, and all
charts one map as `.Release`. These maps are the holders: the state waits in each of them while no file is running.
*/}}

{{/* Takes the top chart's context and the new state, and leaves the state for the chart's first file. */}}
{{- define "nochange.first" }}
  {{- $state := last . }}
  {{- $_ := set $state "holders" (list (first .).Release) }}
  {{- include "nochange.addHolders" . }}
  {{- include "nochange.end" (dict "state" $state "isRenderedByHelm" true) }}
{{- end }}

{{/* Takes a chart's context and the state, and makes holders of that context and of its subcharts'. */}}
{{- define "nochange.addHolders" }}
  {{- $state := last . }}
  {{- $_ := first . | append $state.holders | set $state "holders" }}
  {{- range (first .).Subcharts }}{{ list . $state | include "nochange.addHolders" }}{{ end }}
{{- end }}

{{/* Prints the log. */}}
{{- define "nochange.last" }}
  {{- pick .nochangeState "log" "samples" "seen" | toJson | b64enc }}
{{- end }}

{{/*
Fills in the frame of a template that begins: its state, its identity so far, and as `dot` its real argument.
A caller hands these over. A file that Helm renders finds the state in a holder, and takes it out of all of them.
A template that gets no state, as in text that `tpl` runs as it is, makes one whose log nobody reads.
*/}}
{{- define "nochange.begin" }}
  {{- $frame := . }}
  {{- $dot := .dot }}
  {{- $isMap := kindIs "map" $dot }}
  {{- if and $isMap $dot.nochangeHandover }}
    {{- $_ := set $frame "state" $dot.state }}
    {{- $_ := set $frame "id" $dot.id }}
    {{- $_ := set $frame "dot" $dot.dot }}
  {{- else }}
    {{- with and $isMap (or $dot.nochangeState (and (kindIs "map" $dot.Release) $dot.Release.nochangeState)) }}
      {{- range .holders }}{{ $_ := unset . "nochangeState" }}{{ end }}
      {{- $_ := set $frame "state" . }}
      {{- $_ := set $frame "id" (print "\x1f@" $dot.Template.Name) }}
      {{- $_ := set $frame "isRenderedByHelm" true }}
    {{- else }}
      {{- $state := dict "log" dict "counts" dict "given" dict "lastArgs" dict "takesState" dict "moving" dict }}
      {{- $_ := set $frame "state" $state }}
      {{- $_ := set $frame "id" "" }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* Takes the frame of a file that ends, and leaves the state for the next one. */}}
{{- define "nochange.end" }}
  {{- if .isRenderedByHelm }}
    {{- range .state.holders }}{{ $_ := set . "nochangeState" $.state }}{{ end }}
  {{- end }}
{{- end }}

{{/*
Unless they say otherwise, the helpers below take a list: the state, the identity so far, the number of the call, and its
arguments. `include` returns text alone, so a result is left in the state, and the helper prints its key there.
*/}}

{{/* Begins an entry of the log. The result is the value that is given back, if there is one. */}}
{{- define "nochange.enter" }}
  {{- $state := first . }}
  {{- $call := print (index . 1) "\x1f" (index . 2) }}
  {{- $_ := set $state.counts $call (get $state.counts $call | add1) }}
  {{- $_ := set $state.lastArgs (index . 2) (slice . 3) }}
  {{- $entry := dict "id" (print $call "\x1f#" (get $state.counts $call)) "args" (slice . 3 | toJson) }}
  {{- $_ := set $state.log (len $state.log | toString) $entry }}
  {{- $_ := set $state "entry" $entry }}
  {{- $_ := set $state "result" "" }}
  {{- with get $state.given $entry.id }}
    {{- if or (not .args) (eq (toString .args) $entry.args) }}
      {{- $_ := set $state "result" .value }}
    {{- end }}
  {{- end -}}
  result
{{- end }}

{{/* Ends the entry. Samples show what else a call could have generated. */}}
{{- define "nochange.leave" }}
  {{- $state := first . }}
  {{- $_ := set $state.entry "result" $state.result }}
  {{- $helper := print "nochange.sample." (index . 2) }}
  {{- if and $state.sampled (hasKey $state.sampled (index . 2)) $state.result }}
    {{- $key := print (index . 2) "/" (len $state.result) }}
    {{- if not (hasKey $state.samples $key) }}
      {{- $samples := list }}
      {{- range div 512 (len $state.result) | max 64 | int | until }}
        {{- $samples = include $helper $state.lastArgs | append $samples }}
      {{- end }}
      {{- $_ := set $state.samples $key $samples }}
    {{- end }}
  {{- end -}}
  result
{{- end }}

{{/* A further step after a random call. Its result comes as the argument. */}}
{{- define "nochange.step" }}
  {{- $state := first . }}
  {{- if typeIs "string" (last .) }}
    {{- $_ := set $state "result" (slice . 0 3 | include "nochange.enter" | get $state | default (last .)) }}
    {{- include "nochange.leave" . }}
  {{- else }}
    {{- $_ := set $state "result" (last .) -}}
    result
  {{- end }}
{{- end }}

{{- define "nochange.now" }}
  {{- $state := first . }}
  {{- $layout := "2006-01-02T15:04:05.999999999Z07:00" }}
  {{- $now := now }}
  {{- with $state.clock }}{{ $now = toDate $layout . }}{{ end }}
  {{- include "nochange.enter" . }}
  {{- $_ := set $state.entry "result" ($now.Format $layout) }}
  {{- $_ := set $state "result" $now }}
{{- end }}

{{/* Key order is one of the orders that Go may give. Only in parentheses can nil stand for a map. */}}
{{- define "nochange.keys" }}
  {{- $state := first . }}
  {{- $keys := list }}
  {{- range slice . 3 }}
    {{- $sorted := keys (.) | sortAlpha }}
    {{- if gt (len $sorted) 1 }}
      {{- $_ := slice $ 0 3 | include "nochange.enter" }}
      {{- $_ := set $state.entry "result" "" }}
      {{- if $state.reversed }}{{ $sorted = reverse $sorted }}{{ end }}
    {{- end }}
    {{- $keys = concat $keys $sorted | default list }}
  {{- end }}
  {{- $_ := set $state "result" (toStrings $keys) -}}
  result
{{- end }}

{{- define "nochange.values" }}
  {{- $values := values dict }}
  {{- range include "nochange.keys" . | get (first .) }}{{ $values = index (last $) . | append $values }}{{ end }}
  {{- $_ := set (first .) "result" $values -}}
  result
{{- end }}

{{/* What was found stays out of the log. `lint` has no cluster, and brings its own objects. */}}
{{- define "nochange.lookup" }}
  {{- $state := first . }}
  {{- include "nochange.enter" . }}
  {{- $_ := set $state.entry "result" "" }}
  {{- if $state.cluster }}
    {{- $_ := set $state "result" (print (index . 4) "/" (index . 6) | get $state.cluster | default dict | deepCopy) }}
  {{- else if print (index . 4) "/" (index . 6) | hasKey ($state.unseen | default dict) }}
    {{- $_ := set $state "result" dict }}
  {{- else }}
    {{- $_ := set $state "result" (lookup (index . 3) (index . 4) (index . 5) (index . 6)) }}
  {{- end }}
{{- end }}

{{/* A file that is included again is marked as at its own render, so that the two runs can be matched. */}}
{{- define "nochange.include" }}
  {{- $name := index . 3 }}
  {{- $identity := print (index . 1) "\x1f" (index . 2) }}
  {{- $key := $name }}
  {{- if contains "/templates/" $name }}
    {{- $key = splitList "/templates/" $name | last | print "/templates/" }}
    {{- $identity = print $identity "\x1f@" $name }}
  {{- end }}
  {{- if hasKey (first .).takesState $key }}
    {{- include $name (dict "nochangeHandover" true "state" (first .) "id" $identity "dot" (index . 4)) }}
  {{- else }}
    {{- include $name (index . 4) }}
  {{- end }}
{{- end }}

{{/*
Text in values and files stays as it is, and `tpl` is given its rewritten form. The rewriter knows a text by its
skeleton, which is its actions with gaps around them. A skeleton that it has not rewritten yet is noted.
*/}}
{{- define "nochange.tpl" }}
  {{- $state := first . }}
  {{- $site := index . 2 }}
  {{- $text := index . 3 }}
  {{- $rewritten := "" }}
  {{- if and $state.action (contains "{{" $text) }}
    {{- $skeleton := print $state.gap (regexFindAll $state.action $text -1 | join $state.gap) $state.gap }}
    {{- $rewritten = sha256sum $skeleton | get $state.texts | b64dec }}
    {{- if not $rewritten }}{{ $_ := set $state.seen (sha256sum $skeleton) (b64enc $skeleton) }}{{ end }}
  {{- end }}
  {{- if $rewritten }}
    {{- $identity := print (index . 1) "\x1f" $site }}
    {{- if not (hasKey $state.moving $site) }}
      {{- $identity = print $identity "\x1f?" $site "\x1f~" (sha256sum $text) }}
    {{- end }}
    {{- $whole := list (splitList $state.gap $rewritten) (regexSplit $state.action $text -1) | include "nochange.fill" }}
    {{- tpl $whole (dict "nochangeHandover" true "state" $state "id" $identity "dot" (index . 4)) }}
  {{- else }}
    {{- tpl $text (index . 4) }}
  {{- end }}
{{- end }}

{{/* Takes the parts of a rewritten skeleton and the plain texts for the gaps between them, and prints the whole. */}}
{{- define "nochange.fill" }}
  {{- $parts := first . }}
  {{- range $at, $plain := last . }}{{ index $parts $at }}{{ $plain }}{{ end }}
  {{- last $parts }}
{{- end }}

{{/*
Prepares a `range`. It takes the state, a map for this run, the site and the collection. The map gets the collection as
its result, and what each pass adds to the identity. An item that gets no label here goes by its position.
*/}}
{{- define "nochange.range" }}
  {{- $run := index . 1 }}
  {{- $site := index . 2 }}
  {{- $collection := index . 3 }}
  {{- $labels := dict }}
  {{- $_ := set $run "labels" $labels }}
  {{- $_ := set $run "passes" 0 }}
  {{- $_ := set $run "result" $collection }}
  {{- $isCount := and (typeIs "[]int" $collection) (len $collection | until | deepEqual $collection) }}
  {{- if or $isCount (hasKey (first .).moving $site) }}
  {{- else if kindIs "map" $collection }}
    {{- range $key, $_ := $collection }}
      {{- $_ := list $site (toString $key) | include "nochange.label" | set $labels (len $labels | toString) }}
    {{- end }}
  {{- else if kindIs "slice" $collection }}
    {{- $namesakes := dict }}
    {{- range $collection }}
      {{- $name := include "nochange.name" (.) }}
      {{- $_ := get $namesakes $name | add1 | set $namesakes $name }}
    {{- end }}
    {{- range $at, $item := $collection }}
      {{- $name := include "nochange.name" $item }}
      {{- if and $name (get $namesakes $name | eq 1) }}
      {{- else if has (kindOf $item) (list "map" "slice" "struct" "ptr") }}{{ $name = toJson $item }}
      {{- else }}{{ $name = toString $item }}
      {{- end }}
      {{- $_ := list $site $name | include "nochange.label" | set $labels (toString $at) }}
    {{- end }}
  {{- end -}}
  result
{{- end }}

{{/* Takes an item of a list, and prints its name if it has one. */}}
{{- define "nochange.name" }}
  {{- if kindIs "map" . }}{{ or .name .username .user "" | toString }}{{ end }}
{{- end }}

{{/*
Takes a site and the text of an item, and prints them as parts of an identity. The text has to come back unchanged from
the log's JSON, and it is repeated in every call, so a long one stands as its digest.
*/}}
{{- define "nochange.label" }}
  {{- $text := last . | replace "\x1f" " " }}
  {{- if gt (len $text) 4096 }}{{ $text = sha256sum $text }}{{ end }}
  {{- print "\x1f?" (first .) "\x1f=" (list $text | toJson | fromJsonArray | first) }}
{{- end }}

{{/* Takes the map of a `range`, and prints what its next pass adds to the identity. */}}
{{- define "nochange.pass" }}
  {{- toString .passes | get .labels | default (print "\x1f=" .passes) }}
  {{- $_ := add1 .passes | set . "passes" }}
{{- end }}
