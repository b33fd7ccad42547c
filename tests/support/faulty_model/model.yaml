name: faulty
embedded: true
timeout: 60
options:
  fault: none
  after: 0 # requests that succeed first
  times: null # requests that then fail; all of them if null
  calls: "" # a file that gains a line for each request, with the ids of the model's process and the server
  delay: 0.0
