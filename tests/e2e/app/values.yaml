tag: "2.0.0"
level: info
