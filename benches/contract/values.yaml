next: false
tag: "1.25"
# Each of these switches on one more object or change.
adopts: false
renames: false
hook: one
test: one
