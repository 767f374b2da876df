{{/*
Each helper here takes a list: the state, the identity so far, the number of the call, and its arguments.
`include` returns text alone, so a result is left in the state, and the helper prints its key there.
*/}}

{{/* The state for a helper that was called from where none could be handed on. Nobody reads its log. */}}
{{- define "nochange.unlogged" }}
  {{- `{"log": {}, "counts": {}, "given": {}, "lastArgs": {}, "takesState": {}, "texts": {}, "seen": {}}` }}
{{- end }}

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

{{/* Ends the entry. Samples show what else a call could have drawn. */}}
{{- define "nochange.leave" }}
  {{- $state := first . }}
  {{- $_ := set $state.entry "result" $state.result }}
  {{- $helper := print "nochange.sample." (index . 2) }}
  {{- if and $state.sampled (hasKey $state.sampled $helper) $state.result }}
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

{{/* A further step after a draw. Its result comes as the argument. */}}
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

{{/* Key order is one of the orders that Go may give. */}}
{{- define "nochange.keys" }}
  {{- $state := first . }}
  {{- $keys := list }}
  {{- range slice . 3 }}
    {{- $sorted := keys . | sortAlpha }}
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
    {{- include $name (dict "ncS" (first .) "ncI" $identity "ncD" (index . 4)) }}
  {{- else }}
    {{- include $name (index . 4) }}
  {{- end }}
{{- end }}

{{/* Text in values and files stays as it is, and `tpl` is given its rewritten form. Text that has none yet is noted. */}}
{{- define "nochange.tpl" }}
  {{- $state := first . }}
  {{- $text := index . 3 }}
  {{- $rewritten := and (contains "{{" $text) (sha256sum $text | get $state.texts) }}
  {{- if $rewritten }}
    {{- tpl $rewritten (dict "ncS" $state "ncI" (print (index . 1) "\x1f" (index . 2)) "ncD" (index . 4)) }}
  {{- else }}
    {{- if contains "{{" $text }}{{ $_ := set $state.seen (sha256sum $text) $text }}{{ end }}
    {{- tpl $text (index . 4) }}
  {{- end }}
{{- end }}

{{/* An item of a `range`, from the collection, the key and the value. A name that two items share is none. */}}
{{- define "nochange.item" }}
  {{- $item := last . }}
  {{- if kindIs "map" (first .) }}
    {{- index . 1 }}
  {{- else if kindIs "map" $item }}
    {{- $name := or $item.name $item.username $item.user "" | toString }}
    {{- $namesakes := 0 }}
    {{- range first . }}
      {{- if and $name (kindIs "map" .) (or .name .username .user "" | toString | eq $name) }}
        {{- $namesakes = add1 $namesakes }}
      {{- end }}
    {{- end }}
    {{- if eq $namesakes 1 }}{{ $name }}{{ else }}{{ toJson $item }}{{ end }}
  {{- else }}
    {{- toString $item }}
  {{- end }}
{{- end }}
