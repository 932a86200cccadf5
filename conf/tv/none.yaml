name: none
sizes: []
