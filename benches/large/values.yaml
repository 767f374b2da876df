keys: 0
objects: 0
level: info
